import type { Schemas } from "../api/types";

export type Token = Schemas["Token"];

/** isMine reports whether this browser is logged in by a token: as its session, or as the token that the session came from. */
export function isMine(token: Token, all: Token[], login = ""): boolean {
  const session = all.find(({ id }) => login === `token ${id}`);
  return token.id === session?.id || token.id === session?.parent;
}

/** adminTokens are those with which an admin can log in again. A session lasts only hours, and a link works once. */
export function adminTokens(all: Token[]): Token[] {
  return all.filter(({ role, kind }) => role === "admin" && kind === "personal");
}

/** lockoutsOf says how revoking a token would shut this admin, or all of them, out. */
export function lockoutsOf(token: Token, all: Token[], login?: string): string[] {
  const mine = isMine(token, all, login);
  const admins = adminTokens(all);
  const last = admins.every(({ id }) => id === token.id) && (mine || admins.length > 0);
  return [
    mine && "You are logged in with it, and will be logged out at once.",
    last && "No admin token will be left. Short of single sign-on, only someone at the server’s terminal could then make one.",
  ].filter((warning) => warning !== false);
}
