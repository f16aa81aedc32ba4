suffix: a
backend: fake
channels: ["#general"]
tags: [python]
system_prompt: |
  You review changes to this project.
