/** A camera of the test's own, on the loopback address. */
import { once } from "node:events";
import { createServer } from "node:http";
import sharp from "sharp";
import { onTestFinished } from "vitest";
import { frameWith } from "../support/rectangles.js";
import { needFfmpeg } from "../support/studio.js";

export const PASSWORD = "hunter2";
const LOGIN = `Basic ${btoa(`admin:${PASSWORD}`)}`;
process.env.no_proxy = "127.0.0.1";

/** `answer` gets each response to a client that has logged in, and its number from 0. */
export async function serve(context, answer) {
  needFfmpeg(context);
  let clients = 0;
  const server = createServer((request, response) => {
    if (request.headers.authorization === LOGIN) return answer(response, clients++);
    response.writeHead(401, { "WWW-Authenticate": 'Basic realm="camera"' }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const place = `127.0.0.1:${server.address().port}/sky`;
  return { url: `http://admin:${PASSWORD}@${place}?token='${PASSWORD}`, name: `http://${place}?***` };
}

export function jpegOf(width) {
  const { data, ...raw } = frameWith(width, 64, [[16, 16, 24, 24]]);
  return sharp(data, { raw }).jpeg({ quality: 100 }).toBuffer();
}

/** Motion JPEG, as simple cameras send it. */
export async function sendFrames(response, count, width = 96) {
  const jpeg = await jpegOf(width);
  const head = `--edge\r\nContent-Type: image/jpeg\r\nContent-Length: ${jpeg.length}\r\n\r\n`;
  if (!response.headersSent) response.writeHead(200, { "Content-Type": "multipart/x-mixed-replace; boundary=edge" });
  for (let frame = 0; frame < count; frame++)
    response.write(Buffer.concat([Buffer.from(head), jpeg, Buffer.from("\r\n")]));
}
