"""The attributes of TangoTest that the tests use, served by PyTango's own cppTango."""

from tango import AttrWriteType
from tango.server import Device, attribute


def stored(name, dtype, first, **options):
    def read(self):
        return self.values.get(name, first)

    def write(self, value):
        self.values[name] = value

    return attribute(name=name, dtype=dtype, fget=read, fset=write, access=AttrWriteType.READ_WRITE, **options)


class EveryType(Device):
    double_scalar_w = attribute(dtype="DevDouble", access=AttrWriteType.WRITE, fset=lambda self, value: None)
    short_scalar_ro = attribute(dtype="DevShort", fget=lambda self: 7)
    double_scalar = stored("double_scalar", "DevDouble", 0.0)
    float_scalar = stored("float_scalar", "DevFloat", 0.0)
    short_scalar = stored("short_scalar", "DevShort", 0)
    long_scalar = stored("long_scalar", "DevLong", 0)
    long64_scalar = stored("long64_scalar", "DevLong64", 0)
    uchar_scalar = stored("uchar_scalar", "DevUChar", 0)
    ushort_scalar = stored("ushort_scalar", "DevUShort", 0)
    ulong_scalar = stored("ulong_scalar", "DevULong", 0)
    ulong64_scalar = stored("ulong64_scalar", "DevULong64", 0)
    boolean_scalar = stored("boolean_scalar", "DevBoolean", True)
    string_scalar = stored("string_scalar", "DevString", "first")
    double_spectrum = stored("double_spectrum", ("DevDouble",), [0.0], max_dim_x=4096)
    float_spectrum = stored("float_spectrum", ("DevFloat",), [0.0], max_dim_x=8)
    short_spectrum = stored("short_spectrum", ("DevShort",), [0], max_dim_x=8)
    boolean_spectrum = stored("boolean_spectrum", ("DevBoolean",), [False], max_dim_x=8)
    string_spectrum = stored("string_spectrum", ("DevString",), ["a"], max_dim_x=8)

    def init_device(self):
        super().init_device()
        self.values = {}


EveryType.run_server()
