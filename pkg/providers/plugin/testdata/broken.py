"""The example plugin with one fault, which its first argument names."""

import ctypes
import os
import sys
import time

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../../../examples/plugin"))
import folders

KEY = os.environ.get("CANARY_KEY", "")


def raw(text):
    os.write(1, text.encode())
    time.sleep(600)


class Broken(folders.Folders):
    """Reading a file of one of these names misbehaves."""

    prepared = False

    def prepare(self, params):
        self.prepared = True
        return dict(super().prepare(params), facts={"echo": KEY, "seen": " ".join(os.environ)})

    def create(self, params):
        assert self.prepared, "not prepared"
        return super().create(params)

    def read(self, params):
        name = os.path.basename(params["path"])
        if name == "crash":
            os.write(1, b'{"id":')
            os.write(2, ("out of cheese, " + KEY + "." * 380).encode())
            os._exit(3)
        if name == "slow":
            time.sleep(600)
        if name == "hang":
            ctypes.PyDLL(None).sleep(600)  # Holds the interpreter's lock, so no thread answers.
        if name == "rubbish":
            raw("." * 100 + KEY + "\n")
        if name == "flood":
            sys.__stdout__.write("x" * (25 << 20))
            sys.__stdout__.flush()
        if name == "stray":
            raw('{"id": 1000000, "result": {}}\n')
        if name == "echo":
            raise RuntimeError("." * 970 + KEY)
        return super().read(params)


class Textual(folders.Folders):
    """Takes files for text, as a careless plugin would."""

    def read(self, params):
        with open(params["path"], encoding="utf-8", errors="replace", newline="") as file:
            return {"data": folders.encode(file.read().encode())}


plugin = {"calls": Broken, "textual": Textual}[sys.argv[1]]()
folders.serve(plugin)
plugin.stop_all()
os._exit(0)
