/** some names the first few, and counts the rest. */
export function some(names: string[], most = 3): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${(names.length - most).toLocaleString("en")} more` : "");
}
