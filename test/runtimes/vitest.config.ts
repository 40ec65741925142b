/** Checks that need Python, Chromium or strace, or more time than `npm test` has. */
import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.js";

export default defineConfig({ test: { ...common, include: ["test/runtimes/*.test.ts"] } });
