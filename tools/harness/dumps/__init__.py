"""The kernels of a MindSpore dump, each judged on its own inputs. See docs/devices.md."""
