"""Serves two imitations of EPICS's motor record, M and N, over Channel Access and pvAccess.

They follow motorRecord.cc where Tandem depends on it: a write completes when the move ends, a target beyond the soft limits
is reverted, Set mode moves nothing, and a stop or a limit switch makes the position the target. The switch is at 8.
"""
import asyncio
import os
import sys
import threading

from caproto import ChannelDouble, ChannelEnum, ChannelInteger, ChannelString
from caproto.asyncio.server import start_server
from p4p.nt import NTEnum, NTScalar
from p4p.server import Server
from p4p.server.asyncio import SharedPV

MENUS = {"SET": ["Use", "Set"], "SPMG": ["Stop", "Pause", "Move", "Go"]}
FIELDS = {"VAL": 0.0, "RBV": 0.0, "HLM": 10.0, "LLM": -10.0, "VELO": 20.0, "RDBD": 0.05, "DMOV": 1, "STOP": 0, "HLS": 0, "LLS": 0,
          "SET": 0, "SPMG": 3, "RTYP": "motor", "DEAF": 0}  # while DEAF is set, STOP does nothing
SWITCH, TICK = 8.0, 0.01


class Motor:
    def __init__(self, name, ca, pva):
        self.values, self.ca, self.pva = FIELDS | {"NAME": name}, {}, {}
        for field, value in self.values.items():
            self.ca[field], self.pva[field] = self.ca_field(field, value), self.pva_field(field, value)
            for spelling in [f"{name}.{field}"] + [name] * (field == "VAL"):
                ca[spelling], pva[spelling] = self.ca[field], self.pva[field]

    def ca_field(self, field, value):
        motor = self

        class Field(ChannelEnum if field in MENUS else {float: ChannelDouble, int: ChannelInteger, str: ChannelString}[type(value)]):
            async def write_from_dbr(self, data, *_, **__):
                await motor.put(field, type(value)(data[0]))

        return Field(value=MENUS[field][value], enum_strings=MENUS[field]) if field in MENUS else Field(value=value)

    def pva_field(self, field, value):
        if field in MENUS:
            pv = SharedPV(nt=NTEnum(), initial={"index": value, "choices": MENUS[field]})
        else:
            pv = SharedPV(nt=NTScalar({float: "d", int: "h", str: "s"}[type(value)]), initial=value)

        @pv.put
        async def put(_, op):
            await self.put(field, op.value().raw["value.index" if field in MENUS else "value"])
            op.done()

        return pv

    async def post(self, **values):
        self.values |= values
        for field, value in values.items():
            self.pva[field].post(value)
            await self.ca[field].write(MENUS[field][value] if field in MENUS else value)

    async def put(self, field, value):
        v = self.values
        if field == "STOP" and (v["DMOV"] or v["DEAF"]) or field == "VAL" and not v["LLM"] <= value <= v["HLM"]:
            return
        await self.post(**{field: value})
        if field == "VAL" and v["SET"]:
            await self.post(RBV=value)
        elif field == "VAL" and v["SPMG"] == 3 and v["DMOV"]:
            await self.travel()

    async def travel(self):
        v = self.values
        await self.post(DMOV=0)
        while v["RBV"] != v["VAL"]:
            await asyncio.sleep(TICK)
            way, step = v["VAL"] - v["RBV"], v["VELO"] * TICK
            position = min(v["VAL"] if abs(way) <= step else v["RBV"] + (step if way > 0 else -step), SWITCH)
            await self.post(RBV=position, HLS=int(position == SWITCH))
            if v["STOP"] or v["HLS"] and way > 0:
                await self.post(VAL=position, STOP=0)
        await self.post(DMOV=1)


async def main():
    ca, pva = {}, {}
    for name in "MN":
        Motor(name, ca, pva)

    async def serving(_):
        print("serving")

    with Server(providers=[pva]):
        await start_server(ca, interfaces=["127.0.0.1"], startup_hook=serving)


threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
asyncio.run(main())
