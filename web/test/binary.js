import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Compiles the real program once, with the console as `go generate ./web` last built it. */
export default function setup(project) {
  const dir = mkdtempSync(join(tmpdir(), "tandem-binary-"));
  execFileSync("go", ["build", "-o", join(dir, "tandem"), "../cmd/tandem"], { stdio: "inherit" });
  project.provide("binary", join(dir, "tandem"));
  return () => rmSync(dir, { recursive: true });
}
