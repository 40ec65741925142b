/** Checks in other runtimes. They need Python and Chromium, which `npm test` does not. */
import { defineConfig } from "vitest/config";
import unit from "../../vitest.config.js";

export default defineConfig({ test: { ...unit.test, include: ["test/runtimes/*.test.ts"], exclude: [] } });
