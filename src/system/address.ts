/** Shows a stream's address without what may be secret in it. */
import { UsageError } from "../base/errors.js";

/** A URL, or what may be a mistyped one: `rtsp:/…`, or `user:password@host` or `host/?key=value` with no scheme. */
const ADDRESS = /^(?![a-z]:[\\/])(?:([a-z][a-z\d+.-]*:\/+)|(?=[^/\\]*:.*@|.*\?.*=))/i;

export const looksLikeAddress = (text: string) => ADDRESS.test(text.trim());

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
  return scheme + place.replace(/^([^/[]*:)(?!\d*(?:[/?#]|$)).*/s, "$1***").replace(/([?#;=\s]).*/s, "$1***");
}

/** `message` with the addresses among `words`, such as a command's arguments, as they may be shown. */
export function withoutSecrets(message: string, words: readonly string[]): string {
  const values = words.map((word) => word.replace(/^--[\w-]+=/, "")).sort((a, b) => b.length - a.length);
  return values.filter(looksLikeAddress).reduce((text, word) => text.split(word).join(shownAddress(word)), message);
}

/** A URL would become folders, named after its password. */
export function refuseAddress(path: string): void {
  if (looksLikeAddress(path)) throw new UsageError(`${shownAddress(path)} is an address, where a file's name belongs`);
}
