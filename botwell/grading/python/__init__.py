"""The check `python`, which runs an answer's code against a row's tests in a WebAssembly sandbox."""
