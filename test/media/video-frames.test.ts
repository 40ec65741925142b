import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { gathered } from "../../src/base/lists.js";
import { findFfmpeg } from "../../src/media/ffmpeg.js";
import { readVideoFrames } from "../../src/media/video-frames.js";
import { videoIndexer } from "../../src/media/video-index.js";
import { decodeFile } from "../../src/media/video.js";
import { sha256 } from "../../src/system/digest.js";
import { folderWith, refusal } from "../data/support.js";
import { studio } from "../support/studio.js";

vi.mock("../../src/media/video.js", { spy: true });
beforeEach(() => void vi.stubEnv("SUAVC_CACHE", folderWith()));
afterEach(() => void vi.unstubAllEnvs());

const SOURCE = "-f lavfi -i testsrc2=size=64x48:rate=30:duration=2";
const H264 = "-c:v libx264 -g 12 -sc_threshold 0 -bf 2";
const digestOf = ({ width, height, data }) => `${width}x${height} ${sha256(data)}`;

function h264Studio(context) {
  const made = studio(context);
  if (!findFfmpeg("").hasX264) context.skip("ffmpeg lacks libx264");
  return made;
}

test.for([
  { name: "plain.mp4", flags: H264, listed: true },
  { name: "open-groups.mkv", flags: `${H264} -x264-params open-gop=1 -output_ts_offset 7`, listed: true },
  { name: "uneven.mp4", flags: `-vf select=mod(n\\,7) KEEP_TIMES ${H264}`, listed: true },
  { name: "turned.mp4", flags: H264, copy: "-i whole-turned.mp4 -metadata:s:v rotate=90", listed: true },
  { name: "trimmed.mp4", flags: H264, copy: "-ss 0.17 -i whole-trimmed.mp4", listed: false },
  { name: "stream.ts", flags: H264, listed: false },
  { name: "old.avi", flags: "-c:v mpeg4 -g 12", listed: false },
  { name: "bare.h264", flags: H264, listed: false, seeks: false },
])(
  "chosen frames of $name are those that detect gets",
  async ({ name, flags, copy, listed, seeks = true }, context) => {
    const { at, ffmpeg } = h264Studio(context);
    ffmpeg(SOURCE, flags, copy ? `whole-${name}` : name);
    if (copy) ffmpeg(copy, "-c copy", name);
    const all = await gathered(decodeFile(findFfmpeg(""), at(name)));

    const video = await videoIndexer([])(at(name));
    expect(video.times).toEqual(all.map(({ time }) => expect.closeTo(time, 5)));
    expect([video.width, video.height, !video.proven]).toEqual([all[0].pixels.width, all[0].pixels.height, listed]);
    vi.mocked(decodeFile).mockClear();
    const chosen = [27, 28, 29, 35, 36, 44, all.length - 1];
    const frames = await gathered(readVideoFrames(video, chosen));
    expect(frames.map(digestOf)).toEqual(chosen.map((frame) => digestOf(all[frame].pixels)));
    if (seeks) expect(vi.mocked(decodeFile).mock.calls.at(-1)[3].seek).toBeGreaterThan(0.3);
  },
);

test("clips are listed together, a bad one spoils no other, and nothing but the indexes is written", async (context) => {
  const { at, ffmpeg } = h264Studio(context);
  ffmpeg(SOURCE, H264, "-movflags faststart a.mp4");
  ffmpeg(SOURCE, H264, "-frames:v 7 -s 32x16 c.mp4");
  writeFileSync(at("b.mp4"), readFileSync(at("a.mp4")).subarray(0, -3000));
  const indexOf = videoIndexer(["a.mp4", "b.mp4", "c.mp4"].map(at));
  expect(await indexOf(at("a.mp4"))).toMatchObject({ keyFrames: [0, 12, 24, 36, 48], width: 64, deep: false });
  expect((await refusal(indexOf(at("b.mp4")))).message).toContain("cut short or damaged");
  const short = await indexOf(at("c.mp4"));
  expect([short.times.length, short.width]).toEqual([7, 32]);
  const kept = readdirSync(process.env.SUAVC_CACHE, { recursive: true }).slice(1);
  expect(kept).toEqual([expect.stringMatching(/\.json$/), expect.stringMatching(/\.json$/)]);

  const whole = await indexOf(at("a.mp4"));
  copyFileSync(at("c.mp4"), at("a.mp4"));
  expect((await refusal(gathered(readVideoFrames(whole, [30])))).message).toContain("damaged or has changed");
});
