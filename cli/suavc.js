#!/usr/bin/env node
// Committed as executable, which the compiler's own output is not.
import "../dist/cli/main.js";
