// Covers all the JavaScript and TypeScript of the repository: `npm run lint` runs it from the root.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["**/target/", "**/.*/", "**/dist/", "wasm/pkg/", "node/native/"]),
  js.configs.recommended,
  typescript.configs.strict,
  { ignores: ["web/src/"], languageOptions: { globals: globals.node } },
  { files: ["**/*.cjs", "node/**/*.js"], rules: { "@typescript-eslint/no-require-imports": "off" } },
  // These pass functions to the browser.
  { files: ["web/test/**", "web/bench/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["web/src/**/*.{ts,tsx}"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(Identifier, JSXIdentifier)[name=/InnerHTML|^(inner|outer|insertAdjacent)HTML$/]",
          message: "Cells hold anyone's text, so the page never builds HTML from strings.",
        },
      ],
    },
  },
);
