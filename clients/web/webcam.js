// An example: publish this computer's camera, and draw the hands that come back.
import { BONES, Posewire, assumedCalibration } from "./posewire.js";

const form = document.querySelector("form"), canvas = document.querySelector("canvas"), status = document.querySelector("#status");
const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });

function draw(poses) {
  const [width, height] = ([canvas.width, canvas.height] = [video.videoWidth, video.videoHeight]);
  const pen = canvas.getContext("2d"), { fx, fy, cx, cy } = assumedCalibration(width, height);
  const hands = poses.hands.filter((hand) => hand.state !== "TRACK_STATE_LOST");
  pen.drawImage(video, 0, 0);
  Object.assign(pen, { strokeStyle: "#ffaa3c", lineWidth: 3, lineCap: "round" });
  for (const { joints } of hands) {
    const pixel = (j) => [(fx * joints[3 * j]) / joints[3 * j + 2] + cx, (fy * joints[3 * j + 1]) / joints[3 * j + 2] + cy];
    for (const [from, to] of BONES) pen.moveTo(...pixel(from)), pen.lineTo(...pixel(to));
  }
  pen.stroke();
  status.textContent = `Hands: ${hands.length}. Capture to pose: ${Math.round(1000 * (poses.latency_s ?? 0))} ms.`;
}

function fail(error) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  status.textContent = error.message;
  form.hidden = false;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  form.hidden = true;
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
    await video.play();
    const client = new Posewire(location.origin, { token: form.token.value });
    client.publish(form.feed.value, { no_objects: true, onPoses: draw, onError: fail }).sendVideo(video);
  } catch (error) {
    fail(error);
  }
};
