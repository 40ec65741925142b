// A .vsix holds only what lies in this folder.
import { copyFileSync } from "node:fs";

copyFileSync("../../grammar/suav.tmLanguage.json", "suav.tmLanguage.json");
copyFileSync("../../LICENSE", "LICENSE");
