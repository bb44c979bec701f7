import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const proseOf = (file) => readFileSync(file, "utf8").replace(/^```.*?^```/gms, "");

const anchorsOf = (file) =>
  [...proseOf(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

/** The relative links of a Markdown page, each with the path of its file and its anchor, if any. */
export const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(([, to, anchor]) => ({
    page,
    file: to ? join(dirname(page), to) : page,
    anchor,
  }));

export const isBroken = ({ file, anchor }) =>
  !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
