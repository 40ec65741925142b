/** Addresses, which may hold passwords and keys: where they come from, and how they are shown. */
import { existsSync } from "node:fs";
import { posix } from "node:path";
import { messageOf, UsageError } from "../base/errors.js";
import { readText } from "./text.js";

/** A URL, or what may be a mistyped one: `rtsp:/…`, or `user:password@host` or `host/?key=value` with no scheme. */
const ADDRESS = /^(?![a-z]:[\\/])(?:([a-z][a-z\d+.-]*:\/+)|(?=[^/\\]*:.*@|.*\?.*=))/i;

export const looksLikeAddress = (text: string) => ADDRESS.test(text.trim());
export const isUrl = (text: string) => /^\s*[a-z][a-z\d+.-]+:\/\//i.test(text);

/** As in `Channels`, `101`, `stream1` and `h264Preview`. */
const PLAIN_WORD = /^(?=.{0,12}$)([A-Z]?[a-z]*|[A-Z]{1,5})\d{0,4}([A-Z][a-z]+)?$/;
const MOST_WORDS = 3;

/** A stream's key is a plain part of its path. So a path is shown only as far as it reads as words, and not past `live`. */
function shownPath(scheme: string, path: string): string {
  const parts = path.split("/");
  const key = parts.findIndex((part, index) => {
    const words = part.replace(/\.\w{1,5}$/, "").split(/[_.-]/);
    const isKeysPlace =
      parts[index - 1] === "live" || (/^rtmp/i.test(scheme) && index >= Math.min(2, parts.length - 1));
    return part !== "" && (isKeysPlace || words.length > MOST_WORDS || !words.every((word) => PLAIN_WORD.test(word)));
  });
  return key < 0 ? path : [...parts.slice(0, key), "***"].join("/");
}

/**
 * Cameras take passwords before an @, in the query and in settings within the path, under any name. So all of those go.
 * An @ further on may end a password that holds a slash, or be part of one in the query, and then nothing is safe.
 */
export function shownAddress(text: string): string {
  const match = ADDRESS.exec(text.trim());
  if (!match) return text;
  const scheme = match[1] ?? "";
  const [, authority = "", tail = ""] = /^([^/?#]*)(.*)$/s.exec(text.trim().slice(scheme.length))!;
  if (tail.includes("@")) return `${scheme}***`;
  const place = authority.slice(authority.lastIndexOf("@") + 1) + tail;
  // With its host left off, `user:password` stands where `host:port` should.
  const whole = place.replace(/^([^/[]*:)(?!\d*(?:[/?#]|$)).*/s, "$1***");
  const [, host = "", path = "", mark] = /^([^/?#;=\s]*)([^?#;=\s]*)(.)?/s.exec(whole)!;
  const shown = shownPath(scheme, path);
  return scheme + host + shown + (mark && shown === path ? `${mark}***` : "");
}

export const withoutLogins = (text: string) => text.replace(/(?<=\w:\/\/)[^\s/]*@/g, "");

/** The result gives a text with no URL's login, and with the addresses among `words` as they may be shown. */
export function secretHider(words: readonly string[]): (text: string) => string {
  const addresses = words
    .map((word) => word.replace(/^--[\w-]+=|^-\w(?=\w+:\/)/, ""))
    .filter((word) => looksLikeAddress(word) && !existsSync(word))
    // One that was taken for a path has lost a slash.
    .flatMap((word) => [word, posix.normalize(word)])
    .sort((a, b) => b.length - a.length);
  return (text) => withoutLogins(addresses.reduce((rest, word) => rest.split(word).join(shownAddress(word)), text));
}

/** A URL would become folders, named after its password. */
export function refuseAddress(path: string): void {
  if (isUrl(path) || (looksLikeAddress(path) && !existsSync(path)))
    throw new UsageError(`${shownAddress(path)} is an address, where a file's name belongs`);
}

/** `env:NAME` and `@FILE` stand for the address that they hold, which then stays off the command line. */
export async function readAddress(given: string): Promise<string> {
  const [, variable, file] = /^(?:env:(\w+)|@(.+))$/.exec(given) ?? [];
  if ((variable ?? file) === undefined || existsSync(given)) return given;
  const held = variable
    ? process.env[variable]
    : await readText(file!).catch((error: unknown) => {
        throw new UsageError(`cannot read the address in ${file}: ${messageOf(error)}`);
      });
  const address = held?.trim() ?? "";
  if (isUrl(address) && !address.includes("\n")) return address;
  const place = variable ? `the variable ${variable}` : file!;
  throw new UsageError(`${place} must hold one address, such as rtsp://user:password@host/path`);
}
