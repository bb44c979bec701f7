import { spawnSync } from "node:child_process";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";

test("the clients of both libraries fit overTcp's types, and others do not", () => {
  const { stdout, status } = spawnSync("node_modules/.bin/tsc", ["-p", "test/tcp/types"], {
    encoding: "utf8",
  });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});

const filesOf = (entry) =>
  Object.keys(
    buildSync({ entryPoints: [entry], bundle: true, write: false, metafile: true }).metafile.inputs,
  );

test("the transport imports neither client, and the core does not import the transport", () => {
  expect(filesOf("src/tcp/index.ts").filter((file) => !file.startsWith("src/"))).toEqual([]);
  expect(filesOf("src/index.ts").filter((file) => /tcp|node_modules/.test(file))).toEqual([]);
});
