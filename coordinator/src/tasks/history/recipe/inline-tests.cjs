// Puts a task's hidden test modules into the Rust files that they belong to, in place of their namesakes.
// The modules for src/a.rs are in src/a.rs.inline-tests.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const ENDING = ".inline-tests";
const folder = `/hidden/test_${process.env.TASK}`;
const files = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];

for (const file of files.filter((name) => name.endsWith(ENDING))) {
  const target = file.slice(0, -ENDING.length);
  if (!fs.existsSync(target)) continue;
  const modules = fs.readFileSync(path.join(folder, file), "utf8");
  let code = fs.readFileSync(target, "utf8");
  for (const [, name] of modules.matchAll(/^(?:#\[.*\] *)?(?:pub\S* )?mod (\w+) \{/gm)) {
    // `any()` of nothing is false, so the old module is not compiled.
    const old = new RegExp(String.raw`^#\[cfg\(test\)\](?=(\s*#\[.*\])*\s*(pub\S* )?mod ${name}\b)`, "gm");
    code = code.replace(old, "#[cfg(any())]");
  }
  fs.writeFileSync(target, `${code}\n${modules}`);
}
