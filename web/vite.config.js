import { fileURLToPath } from "node:url";
import { defaultClientConditions, defineConfig } from "vite";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  base: "/console/",
  resolve: {
    // The Markdown parser's browser build decodes entities through innerHTML, which the page's policy forbids.
    conditions: ["worker", ...defaultClientConditions],
    alias: [
      { find: /^@tambo-ai\/client$/, replacement: here("tambo-client.js") },
      // Tambo requires Zod as CommonJS, which would bundle a second copy.
      { find: /^zod(\/v\d.*)$/, replacement: here("node_modules/zod") + "$1/index.js" },
    ],
  },
  build: {
    outDir: "dist/bundle",
    assetsInlineLimit: 0, // the policy allows no data: address
    chunkSizeWarningLimit: 700,
    rolldownOptions: {
      // 3Dmol has an eval, for callbacks given as text, and we give none. "use client" is for server rendering.
      checks: { eval: false, moduleLevelDirective: false, pluginTimings: false },
    },
  },
  test: {
    globalSetup: "test/binary.js",
    fileParallelism: false,
    testTimeout: 600_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
