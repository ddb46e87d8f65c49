import { useMutation } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { useState, type ReactNode } from "react";
import { refresh } from "../api/cache";
import { api, call } from "../api/client";
import { useStatus } from "../api/queries";
import type { Role } from "../api/types";
import { Form, Input, Select } from "../ui/Fields";
import { visible } from "../ui/format";
import { Card } from "../ui/Layout";
import { Failure, Notice } from "../ui/Notice";

const roles: Record<Role, string> = {
  viewer: "Sees everything, and can press the stop. It suits a wall screen.",
  agent: "Also starts work and proposes plans, but approves nothing. It suits a program.",
  operator: "Also approves, and releases a stop.",
  admin: "Also sets budgets, and gives and revokes tokens.",
};

const lives = [
  ["", "Until it is revoked"],
  ["1", "A day"],
  ["30", "30 days"],
  ["365", "A year"],
] as const;

export function NewToken(): ReactNode {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("viewer");
  const [days, setDays] = useState("");
  const secondPerson = useStatus().data?.second_person;
  const create = useMutation({
    mutationFn: () =>
      call(api.POST("/api/v1/tokens", { body: { name: name.trim(), role, expires_in: days ? Number(days) * 86400 : undefined } })),
    onSuccess: () => {
      setName("");
      void refresh("tokens");
    },
    gcTime: 0, // the secret goes when the page does
  });
  const issued = create.data;
  return (
    <Card title="Give a token">
      {issued ? (
        <>
          <Notice tone="good">
            This is the {issued.role} token of {visible(issued.name)}. Copy it now: it is never shown again.
          </Notice>
          <div className="fields">
            <Input
              label="The token"
              className="grow"
              readOnly
              autoFocus
              value={issued.token}
              onChange={() => {}}
              onFocus={(e) => e.target.select()}
            />
            <button onClick={create.reset}>I have copied it</button>
          </div>
        </>
      ) : (
        <Form className="stack" onSubmit={() => create.mutate()}>
          <div className="fields">
            <Input label="Person" required value={name} onChange={setName} />
            <Select label="Role" options={Object.keys(roles)} value={role} onChange={(chosen) => setRole(chosen as Role)} />
            <Select label="It lasts" options={lives} value={days} onChange={setDays} />
            <button className="primary" disabled={create.isPending}>
              <KeyRound /> Make the token
            </button>
          </div>
          <small>
            {roles[role]} {secondPerson && "Approvals here take a second person, so this page makes only viewers’ tokens and your own."}
          </small>
          <Failure error={create.error} />
        </Form>
      )}
    </Card>
  );
}
