import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readAddress, secretHider, shownAddress } from "../../src/system/address.js";
import { folderWith } from "../data/support.js";

const withoutSecrets = (text, words) => secretHider(words)(text);

test.each([
  ["rtsp://cam:554/a/1", "rtsp://cam:554/a/1"],
  ["rtsp://cam/Streaming/Channels/101", "rtsp://cam/Streaming/Channels/101"],
  ["rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"],
  ["http://cam/axis-cgi/mjpg/video.cgi", "http://cam/axis-cgi/mjpg/video.cgi"],
  ["rtsp://admin:se@cret@[::1]:554/a", "rtsp://[::1]:554/a"],
  ["rtsp://admin:12/cret@cam/a", "rtsp://***"],
  ["rtsp://admin:se#cret@cam/a", "rtsp://***"],
  ["http://cam/a?pwd=se@cret", "http://***"],
  ["srt://cam:9000?passphrase=secret", "srt://cam:9000?***"],
  ["rtsp://cam/user=admin_password=secret_channel=1", "rtsp://cam/user=***"],
  ["rtsp://admin:secret", "rtsp://admin:***"],
  ["rtmp://host/app/secret", "rtmp://host/app/***"],
  ["RTMPS://host/secret", "RTMPS://host/***"],
  ["rtmp://host/app/secret/", "rtmp://host/app/***"],
  ["http://host/live/secret.flv?a=b", "http://host/live/***"],
  ["rtsps://nvr:7441/x7Kq2mZ9pLw4Rt8v?enableSrtp", "rtsps://nvr:7441/***"],
  ["https://host/hls/abcd-efgh-ijkl-mnop/index.m3u8", "https://host/hls/***"],
  [" rtsp:/admin:secret@cam/a", "rtsp:/cam/a"],
  ["admin:secret@cam/a", "cam/a"],
  ["cam/a?pwd=secret", "cam/a?***"],
  ["C:\\clips\\a@b=1.mp4", "C:\\clips\\a@b=1.mp4"],
  ["clips/a@b=1.mp4", "clips/a@b=1.mp4"],
])("%s is shown as %s", (address, shown) => {
  expect(shownAddress(address)).toBe(shown);
  expect(withoutSecrets(`no '--in=${address}'`, [`--in=${address}`])).toBe(`no '--in=${shown}'`);
});

test("a message loses the login of any URL, and an address that was taken for a path; a file keeps its name", () => {
  expect(withoutSecrets("get https://me:p@ss@hub/a/b now", [])).toBe("get https://hub/a/b now");
  expect(withoutSecrets("no /home/rtsp:/a:b@cam/run.json", ["rtsp://a:b@cam"])).toBe("no /home/rtsp:/cam/run.json");
  const file = join(folderWith({ "what?x=1.png": "" }), "what?x=1.png");
  expect(withoutSecrets(file, [file])).toBe(file);
});

test("an address comes from a variable or a file, and anything else there is refused unquoted", async () => {
  const address = "rtsp://admin:secret@cam/a";
  const folder = folderWith({ "camera.txt": `\uFEFF${address}\r\n`, "other.txt": "secret" });
  vi.stubEnv("CAMERA", address);
  onTestFinished(() => vi.unstubAllEnvs());
  for (const given of ["env:CAMERA", `@${folder}/camera.txt`, address]) expect(await readAddress(given)).toBe(address);
  await expect(readAddress("env:NO_SUCH_CAMERA")).rejects.toThrow("the variable NO_SUCH_CAMERA must hold one address");
  await expect(readAddress(`@${folder}/other.txt`)).rejects.toThrow(/^(?!.*secret).*other.txt must hold/);
});
