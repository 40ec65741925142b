/** Checks that need Python, Chromium or strace, or more time than `npm test` has. */
import { defineConfig } from "vitest/config";
import unit from "../../vitest.config.js";

export default defineConfig({ test: { ...unit.test, include: ["test/runtimes/*.test.ts"], exclude: [] } });
