from culture.demo.backend import DemoBackend

demo = DemoBackend()
