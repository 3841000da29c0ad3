// The browser client: subscribe to a feed, or publish a camera, over WebSocket. Streams reconnect by themselves.
import { decode, encode } from "./codec.js";

const TRANSIENT_CODES = [1, 2, 13, 14]; // CANCELLED, UNKNOWN, INTERNAL, UNAVAILABLE
const RETRY_MS = 250;
const CLOCK_SAMPLES = 5;
const CLOCK_LIFETIME_MS = 10_000;
const QUEUEING_ALLOWED_MS = 25;
const MAX_PREDICTION_S = 0.1;

/** A time from performance.now(), requestAnimationFrame or WebXR, in nanoseconds since 1970. */
export const nanoseconds = (ms = performance.now()) => BigInt(Math.round((performance.timeOrigin + ms) * 1e3)) * 1000n;

export class Posewire {
  /** `url` is the server's HTTP address, such as http://127.0.0.1:8080. */
  constructor(url = location.origin, { token } = {}) {
    this.url = url.replace(/^http/, "ws").replace(/\/$/, "");
    this.protocols = ["posewire.v1", ...(token ? [`bearer.${token.trim()}`] : [])];
  }

  /** onPoses gets each Poses message, with `latency_s` added where it is known. */
  subscribe(feed, { onPoses, onError = console.error, detail = {} }) {
    return new Stream(this, "subscribe", feed, encode("SubscribeRequest", { feed, detail }), onPoses, onError);
  }

  /** `options` are further fields of FeedOptions. */
  publish(feed, { onPoses = () => {}, onError = console.error, ...options } = {}) {
    const publisher_key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    return new Publisher(this, "track", feed, encode("TrackRequest", { options: { feed, publisher_key, ...options } }), onPoses, onError);
  }

  open(call, feed) {
    const socket = new WebSocket(`${this.url}/v1/${call}?feed=${encodeURIComponent(feed)}`, this.protocols);
    socket.binaryType = "arraybuffer";
    return socket;
  }
}

class Stream {
  constructor(client, call, feed, opening, onPoses, onError) {
    Object.assign(this, { client, call, feed, opening, onPoses, onError, closed: false, clock: null });
    this.connect();
  }

  close() {
    this.closed = true;
    this.socket.close();
  }

  connect() {
    if (this.closed) return;
    const socket = (this.socket = this.client.open(this.call, this.feed));
    let explanation = "";
    socket.onopen = () => {
      socket.send(this.opening);
      this.clock = null;
      this.inFlight = [];
      this.measureClock();
    };
    socket.onmessage = ({ data }) => (typeof data === "string" ? (explanation = data) : this.receive(decode("Poses", new Uint8Array(data))));
    socket.onclose = ({ code }) => {
      if (code < 4000 || TRANSIENT_CODES.includes(code - 4000)) return void setTimeout(() => this.connect(), RETRY_MS);
      this.closed = true;
      this.onError(Object.assign(new Error(explanation), { code: code - 4000 }));
    };
  }

  receive(poses) {
    if (this.clock && poses.server_capture_time_ns !== undefined) {
      poses.local_capture_time_ns = poses.server_capture_time_ns - this.clock.offset;
      poses.latency_s = Number(nanoseconds() - poses.local_capture_time_ns) / 1e9;
    }
    if (performance.now() - this.measuredMs > CLOCK_LIFETIME_MS) this.measureClock();
    this.onPoses(poses);
  }

  /** Keeps the quickest of a few round trips, unless queueing has made all of them slow. */
  measureClock() {
    const socket = this.client.open("time", this.feed), samples = [];
    let before;
    const ask = () => ((before = nanoseconds()), socket.send(new Uint8Array()));
    this.measuredMs = performance.now();
    socket.onopen = ask;
    socket.onmessage = ({ data }) => {
      if (typeof data === "string") return;
      const after = nanoseconds(), { server_time_ns } = decode("GetTimeResponse", new Uint8Array(data));
      samples.push({ roundTripMs: Number(after - before) / 1e6, offset: server_time_ns - (before + after) / 2n });
      if (samples.length < CLOCK_SAMPLES) return ask();
      const best = samples.reduce((a, b) => (a.roundTripMs <= b.roundTripMs ? a : b));
      if (!this.clock || best.roundTripMs < 2 * this.clock.roundTripMs + 2) this.clock = best;
      socket.close();
    };
  }
}

class Publisher extends Stream {
  /** False while earlier frames are still on their way, so that a slow link never builds a backlog. */
  get ready() {
    if (this.socket.readyState !== WebSocket.OPEN || !this.clock) return false;
    return !this.inFlight.length || performance.now() - this.inFlight[0].sentMs < this.clock.roundTripMs + QUEUEING_ALLOWED_MS;
  }

  /** Sends a Frame message, or drops it and returns false if not ready. */
  send(frame) {
    if (!this.ready) return false;
    this.inFlight.push({ sentMs: performance.now(), timeNs: (frame.color ?? frame.depth).capture.time_ns });
    this.socket.send(encode("TrackRequest", { frame, clock_offset_ns: this.clock.offset }));
    return true;
  }

  receive(poses) {
    this.inFlight = this.inFlight.filter(({ timeNs }) => timeNs > poses.capture_time_ns);
    super.receive(poses);
  }

  /** Publishes a playing <video> until closed. Without a `calibration`, its longer side is taken to span 60°. */
  sendVideo(video, { calibration, quality = 0.85 } = {}) {
    const canvas = new OffscreenCanvas(1, 1);
    let sequence = 0;
    const step = async (now, { captureTime = now }) => {
      if (this.ready) {
        const [width, height] = ([canvas.width, canvas.height] = [video.videoWidth, video.videoHeight]);
        canvas.getContext("2d").drawImage(video, 0, 0);
        const data = new Uint8Array(await (await canvas.convertToBlob({ type: "image/jpeg", quality })).arrayBuffer());
        const capture = { time_ns: nanoseconds(captureTime), width, height, calibration: calibration ?? assumedCalibration(width, height) };
        if (capture.time_ns > (this.lastTimeNs ?? 0n)) this.send({ sequence: sequence++, color: { capture, encoding: "COLOR_ENCODING_JPEG", data } });
        this.lastTimeNs = capture.time_ns;
      }
      if (!this.closed) video.requestVideoFrameCallback(step);
    };
    video.requestVideoFrameCallback(step);
  }
}

export function assumedCalibration(width, height) {
  const focal = Math.max(width, height) / 2 / Math.tan(Math.PI / 6);
  return { fx: focal, fy: focal, cx: (width - 1) / 2, cy: (height - 1) / 2 };
}

/** A copy of `poses` with joints and objects moved to where they should be at `ms` on the page's clock. */
export function predict(poses, ms) {
  const elapsed = poses.local_capture_time_ns === undefined ? 0 : Number(nanoseconds(ms) - poses.local_capture_time_ns) / 1e9;
  const ahead = Math.min(Math.max(elapsed, 0), MAX_PREDICTION_S);
  const moved = (values, rates) => values.map((value, i) => value + ahead * rates[i]);
  const turned = ([x, y, z, w], rate) => {
    const speed = Math.hypot(...rate), [a, b, c] = rate.map((r) => (speed ? (r / speed) * Math.sin((speed * ahead) / 2) : 0));
    const d = Math.cos((speed * ahead) / 2);
    return [d * x + a * w + b * z - c * y, d * y + b * w + c * x - a * z, d * z + c * w + a * y - b * x, d * w - a * x - b * y - c * z];
  };
  return {
    ...poses,
    hands: poses.hands.map((hand) => ({ ...hand, joints: moved(hand.joints, hand.velocities) })),
    objects: poses.objects.map((o) => ({ ...o, position: moved(o.position, o.velocity), rotation: turned(o.rotation, o.angular_velocity) })),
  };
}

/** The pairs of joints that bones join. */
export const BONES = Array.from({ length: 20 }, (_, i) => [i % 4 ? i : 0, i + 1]);
