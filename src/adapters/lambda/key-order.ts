import type { Segments } from "../../core/base/key-types.js";

/** Remembers which tasks lock which paths, so that a task can wait for the earlier ones that it overlaps. */
export class KeyOrder {
  /** The latest task on exactly this path. It waits for all before it, so it stands for them. */
  readonly #latest = new Map<string, Promise<unknown>>();
  /** The tasks on descendants of this path since then. */
  readonly #below = new Map<string, Promise<unknown>[]>();

  /** Starts a task with the earlier tasks that conflict with `paths`, and puts it in line behind them. */
  add<Result>(paths: Segments[], start: (earlier: Promise<unknown>) => Promise<Result>): Promise<Result> {
    const names = paths.map((path) => {
      const lineage = path.map((_, depth) => JSON.stringify(path.slice(0, depth + 1)));
      return { own: lineage.pop() as string, ancestors: lineage };
    });
    const earlier = names.flatMap(({ own, ancestors }) => [
      ...[own, ...ancestors].map((name) => this.#latest.get(name)),
      ...(this.#below.get(own) ?? []),
    ]);
    const task = start(Promise.all(earlier));
    for (const { own, ancestors } of names) {
      this.#latest.set(own, task);
      this.#below.delete(own);
      for (const name of ancestors) {
        const tasks = this.#below.get(name) ?? [];
        tasks.push(task);
        this.#below.set(name, tasks);
      }
    }
    return task;
  }
}
