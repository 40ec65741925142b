/**
 * Fetches a model's weights into the Hugging Face cache, laid out as Python's client lays it out,
 * so that each finds the other's downloads.
 *
 * `downloadFileToCacheDir` would not do: it connects even when the file is cached, checks no hash,
 * prints to standard output, and needs an API that mirrors do not serve.
 */
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { readFile, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { downloadFile, getHFHubCachePath, getRepoFolderName, HUB_URL, REGEX_COMMIT_HASH } from "@huggingface/hub";
import { messageOf, UserError } from "../../base/errors.js";
import { withoutLogins } from "../../system/address.js";
import { makeFolder, renamePatiently, writeAtomically } from "../../system/atomic-write.js";
import { retried } from "../../system/retry.js";

const FILE = "model.safetensors";
/** A repository, and after `@` a commit, branch or tag. */
const MODEL_NAME = /^(?<repo>\w[\w.-]*(\/\w[\w.-]*)?)(@(?<revision>\w[\w.-]*))?$/;
const TOKEN = /^hf_[!-~]+$/;
const SHA256 = /^[0-9a-f]{64}$/;
const MAX_REDIRECTS = 5;
const ANSWER_TIMEOUT_MS = 120_000;
const PROGRESS_INTERVAL_MS = 5_000;
const RETRY_PAUSES_MS = [500, 3000];
/** What a second try may mend: a busy hub, and a connection that stalls or breaks. */
const PASSING_FAULT =
  /(answered|status) (429|5\d\d)|broke off|bytes arrived|timeout|timed out|ECONNRESET|EAI_AGAIN|other side closed/i;

const isSet = (variable: string) => /^(1|on|yes|true)$/i.test(process.env[variable] ?? "");

type Log = (line: string) => void;

interface RemoteFile {
  readonly url: string;
  readonly commit: string;
  /** The SHA-256 of a large file, or the Git hash of a small one. */
  readonly etag: string;
  readonly size: number;
}

export interface HubWeights {
  readonly bytes: Uint8Array;
  /** The repository's folder in the cache. */
  readonly folder: string;
}

/** `layer` serves only to word the way round a failed download. */
export async function hubWeights(name: string, layer: string, log: Log): Promise<HubWeights> {
  const { repo, revision = "main" } = MODEL_NAME.exec(name)?.groups ?? {};
  if (!repo) {
    throw new UserError(
      `"${name}" is not a Hugging Face model's name.`,
      "A name looks like timm/resnet18.a1_in1k, with @ and a commit to pin it, and a file's name ends in .safetensors.",
    );
  }
  const folder = join(getHFHubCachePath(), getRepoFolderName({ type: "model", name: repo }));
  const cached = await readCached(folder, revision);
  if (cached) return { bytes: cached, folder };

  const wayRound =
    `Download ${withoutLogins(fileUrl(repo, revision))} elsewhere, copy it here, and add ` +
    `--set 'train.init=[pretrained(${layer}, source: "${FILE}")]'`;
  if (isSet("HF_HUB_OFFLINE")) {
    throw new UserError(`${name} is not in ${getHFHubCachePath()}, and HF_HUB_OFFLINE forbids a download.`, wayRound);
  }
  function mayRetry(error: unknown): boolean {
    const isPassing = PASSING_FAULT.test(causeOf(error));
    if (isPassing) log(`  ${withoutLogins(causeOf(error))}; trying again`);
    return isPassing;
  }
  const { remote, bytes } = await retried(RETRY_PAUSES_MS, mayRetry, async () => {
    const described = await describeRemote(repo, revision);
    // A new commit that leaves the weights alone needs no new download.
    const held = await readFile(join(folder, "blobs", described.etag)).catch(() => undefined);
    return {
      remote: described,
      bytes: held && !mismatch(held, described) ? held : await download(repo, described, log),
    };
  }).catch((error: unknown) => {
    throw new UserError(`Could not download ${repo}: ${withoutLogins(causeOf(error))}.`, wayRound);
  });
  await store(folder, revision, remote, bytes).catch((error: unknown) => {
    log(`Could not cache ${repo}, so the next run downloads it again: ${messageOf(error)}`);
  });
  return { bytes, folder };
}

async function readCached(folder: string, revision: string): Promise<Uint8Array | undefined> {
  try {
    const commit = await readFile(join(folder, "refs", revision), "utf8").catch(() => revision);
    return await readFile(join(folder, "snapshots", commit.trim(), FILE));
  } catch {
    return undefined;
  }
}

function fileUrl(repo: string, revision: string): string {
  return `${(process.env.HF_ENDPOINT || HUB_URL).replace(/\/+$/, "")}/${repo}/resolve/${revision}/${FILE}`;
}

/** What `hf auth login` left. Public weights need none, so a file that cannot serve is passed over. */
function savedToken(): string | undefined {
  const { HF_TOKEN_PATH, HF_HOME, XDG_CACHE_HOME } = process.env;
  const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface");
  try {
    return TOKEN.exec(readFileSync(HF_TOKEN_PATH || join(home, "token"), "utf8").trim())?.[0];
  } catch {
    return undefined;
  }
}

function token(): string | undefined {
  const value = process.env.HF_TOKEN?.trim();
  if (!value) return isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") ? undefined : savedToken();
  // `fetch` would quote a malformed token in its own error.
  if (!TOKEN.test(value)) throw new Error("HF_TOKEN is not a token, which is one word that begins hf_");
  return value;
}

/** The hub describes a file in the headers of its redirect to storage, so that redirect is not followed. */
async function describeRemote(repo: string, revision: string): Promise<RemoteFile> {
  let url = new URL(fileUrl(repo, revision));
  const hubOrigin = url.origin;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const authorization = token() && url.origin === hubOrigin ? { authorization: `Bearer ${token()}` } : undefined;
    const { status, headers } = await fetch(url, {
      method: "HEAD",
      redirect: "manual",
      headers: { "accept-encoding": "identity", ...authorization },
      signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
    });
    if (status >= 400) throw new Error(`${url.host} answered ${status}${explain(status, headers)}`);
    const commit = headers.get("x-repo-commit") ?? "";
    const location = headers.get("location");
    const size = headers.get("x-linked-size") ?? (location ? null : headers.get("content-length"));
    const etag = /\b[0-9a-f]{40,64}\b/.exec(headers.get("x-linked-etag") ?? headers.get("etag") ?? "")?.[0];
    if (REGEX_COMMIT_HASH.test(commit) && etag && size) {
      if (REGEX_COMMIT_HASH.test(revision) && commit !== revision)
        throw new Error(`${url.host} gave commit ${commit}, not ${revision}`);
      return { url: fileUrl(repo, commit), commit, etag, size: Number(size) };
    }
    if (!location) break;
    url = new URL(location, url);
  }
  throw new Error(`${url.host} did not answer as the hub does (a proxy or a sign-in page may be in the way)`);
}

function explain(status: number, headers: Headers): string {
  if (headers.get("x-error-code") === "EntryNotFound") return ` (the model has no ${FILE})`;
  // The hub answers alike for a model that does not exist and one that the caller may not see.
  return [401, 403, 404].includes(status)
    ? " (check the name; a private or gated model needs a valid HF_TOKEN, or `hf auth login`)"
    : "";
}

async function download(repo: string, remote: RemoteFile, log: Log): Promise<Uint8Array> {
  log(`Downloading ${repo} (${(remote.size / 1e6).toFixed(1)} MB)`);
  const blob = await downloadFile({ repo, path: FILE, downloadInfo: remote, accessToken: token() });
  const chunks: Uint8Array[] = [];
  let received = 0;
  const progress = setInterval(() => log(`  ${Math.floor((100 * received) / remote.size)}%`), PROGRESS_INTERVAL_MS);
  try {
    for await (const chunk of blob!.stream() as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      if ((received += chunk.length) > remote.size) break;
    }
  } catch (error) {
    throw new Error(`the transfer broke off after ${received} of ${remote.size} bytes (${causeOf(error)})`);
  } finally {
    clearInterval(progress);
  }
  const bytes = Buffer.concat(chunks);
  const problem = mismatch(bytes, remote);
  if (problem) throw new Error(problem);
  return bytes;
}

function mismatch(bytes: Uint8Array, { size, etag }: RemoteFile): string | undefined {
  if (bytes.length !== size) return `${bytes.length} bytes arrived, not ${size}`;
  if (SHA256.test(etag) && createHash("sha256").update(bytes).digest("hex") !== etag) {
    return "the file that arrived does not have the SHA-256 that the hub states";
  }
  return undefined;
}

/** A branch's entry in `refs` comes last: until then nothing leads to the file. */
async function store(folder: string, revision: string, { commit, etag }: RemoteFile, bytes: Uint8Array): Promise<void> {
  const blob = join(folder, "blobs", etag);
  const pointer = join(folder, "snapshots", commit, FILE);
  await writeAtomically(blob, bytes);
  makeFolder(dirname(pointer));
  const link = `${pointer}.${randomUUID()}.incomplete`;
  // Windows lets few users make links; Python's client then keeps the file itself in the snapshot too.
  await symlink(relative(dirname(pointer), blob), link).catch(() => renamePatiently(blob, link));
  await renamePatiently(link, pointer);
  if (revision !== commit) await writeAtomically(join(folder, "refs", revision), commit);
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function causeOf(error: unknown): string {
  const cause = error instanceof Error ? (error.cause as NodeJS.ErrnoException | undefined) : undefined;
  return cause?.message || cause?.code || messageOf(error);
}
