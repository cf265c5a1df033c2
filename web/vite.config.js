import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const wasmPackage = fileURLToPath(new URL("../wasm/pkg", import.meta.url));

// The browser then enforces that the page asks nothing of other hosts. The dev server needs inline styles.
const ownOriginOnly = {
  name: "own-origin-only",
  apply: "build",
  transformIndexHtml: () => [
    {
      tag: "meta",
      attrs: {
        "http-equiv": "Content-Security-Policy",
        content: "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; base-uri 'none'; form-action 'none'",
      },
    },
  ],
};

export default defineConfig({
  base: "./",
  plugins: [ownOriginOnly],
  resolve: { alias: { "lalian-wasm": wasmPackage } },
  worker: { format: "es" },
  server: { host: "127.0.0.1", fs: { allow: [".", wasmPackage] } },
  preview: { host: "127.0.0.1" },
});
