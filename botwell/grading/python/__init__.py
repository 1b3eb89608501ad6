"""The check `python` runs an answer's code against a row's tests in a WebAssembly sandbox."""
