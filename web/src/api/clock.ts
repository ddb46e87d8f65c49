/** steadyNow is a clock in milliseconds that never steps. Ages and traces are measured on it. */
export function steadyNow(): number {
  return performance.timeOrigin + performance.now();
}

let offset = 0;

/** serverNow is the server's clock, which a tablet's may be far from. */
export function serverNow(): number {
  return steadyNow() + offset;
}

/** serverAhead is how far the server's clock is ahead of the steady one. */
export function serverAhead(): number {
  return offset;
}

/**
 * setClock takes a time that the server read between two steady ones. The clock is moved only as far as that
 * proves it wrong, so a late answer leaves it alone.
 */
export function setClock(told: number, asked: number, answered: number): void {
  offset = Math.min(Math.max(offset, told - answered), told - asked);
}
