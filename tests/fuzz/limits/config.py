"""docs/configuration.md"""

from culture.config.problems import ConfigError
from tests.config.files import FilesCase
from tests.fuzz.limits.trying import MIB, limit


class Config(FilesCase):
    def refusal(self, load, text):
        try:
            load(text.encode())
        except ConfigError as error:
            return str(error)

    @limit(MIB, "over the limit", far=50)
    def size(self, size):
        return self.refusal(self.agent, "suffix: a\nsystem_prompt: ".ljust(size, "x"))

    @limit(16 * MIB, "aliases", far=1000)
    def size_by_aliases(self, size):
        aliases = "*x," * (size * 2 // MIB - 1)
        text = f"suffix: a\nx: &x {'w' * (MIB // 2 - 100)}\nowners: [{aliases}]"
        return self.refusal(self.agent, text)

    @limit(100_000, "more than 100000 values", far=5)
    def values(self, size):
        return self.refusal(self.agent, f"suffix: a\nx: [{'1,' * (size - 5)}]")

    @limit(100_000, "more than 100000 values", far=2)
    def unknown_keys(self, size):
        return self.refusal(self.machine, "".join(f"k{n}: 1\n" for n in range(size // 2 - 1)))

    @limit(100_000, "more than 100000 values", far=2)
    def merges(self, size):
        blocks = ",".join(f"{{k{n}: 1}}" for n in range(size // 3 - 3))
        return self.refusal(self.agent, f"suffix: a\n<<: [{blocks}]")

    @limit(32, "nested more than 32", far=10_000)
    def depth(self, size):
        return self.refusal(self.agent, f"suffix: a\nx: {'[' * size}{']' * size}")
