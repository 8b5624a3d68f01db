import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  // The browser tests have their own configuration.
  { ignores: ["target/", "results/", "tests/browser/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["crates/report/templates/*.js"], languageOptions: { globals: globals.browser } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  // Tests read JSON bodies whose shape is what they are checking.
  { files: ["bench/*/hidden/**", "bench/*/upstream/test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
];
