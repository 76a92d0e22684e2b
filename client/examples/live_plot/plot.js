"use strict";

const SHOWN_POINTS = 400;
const [WIDTH, HEIGHT, MARGIN] = [960, 360, 28];

const query = new URLSearchParams(location.search);
const topic = query.get("topic") ?? "plant/boiler";
const gateways = query.get("gateways")?.split(",") ??
  [8083, 8084, 8085].map((port) => `ws://127.0.0.1:${port}`);

const points = [];
let count = 0;

const element = (id) => document.getElementById(id);
const show = (id, text) => (element(id).textContent = text);

function draw() {
  const values = points.map((point) => point.value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (index) => (WIDTH * (index + 0.5)) / SHOWN_POINTS;
  const y = (value) => MARGIN + (HEIGHT - 2 * MARGIN) * (high > low ? (high - value) / (high - low) : 0.5);
  const line = values.map((value, index) => `L${x(index)},${y(value)}`);
  const moves = points.map((point, index) => (point.hasMoved ? `M${x(index)},0V${HEIGHT}` : ""));
  element("line").setAttribute("d", `M${x(0)},${y(values[0])}${line.join("")}`);
  element("moves").setAttribute("d", moves.join(""));
  show("high", high);
  show("low", low);
  show("latest", values.at(-1));
  show("count", count);
}

let frame = 0;

function plot(value, hasMoved) {
  count += 1;
  if (points.push({ value, hasMoved }) > SHOWN_POINTS) points.shift();
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function watch() {
  let attempts = 0;
  let gateway;
  let isSubscribed = false;
  let hasMoved = false;

  // The session is in the cluster, so the next gateway goes on where the last one stopped.
  const client = mqtt.connect(gateways[0], {
    protocolVersion: 5,
    clientId: `plot${Math.random().toString(36).slice(2)}`,
    clean: false,
    properties: { sessionExpiryInterval: 60 },
    resubscribe: false,
    keepalive: 5,
    connectTimeout: 3000,
    reconnectPeriod: 200,
    transformWsUrl: () => (gateway = gateways[attempts++ % gateways.length]),
  });

  client.on("connect", ({ sessionPresent }) => {
    show("state", `Connected to ${gateway}`);
    hasMoved = count > 0;
    isSubscribed &&= sessionPresent;
    if (isSubscribed) return;
    client.subscribe(topic, { qos: 2 }, (error, granted) => {
      isSubscribed = !error && granted[0].qos <= 2;
      if (!isSubscribed) show("state", `${gateway} has not granted the subscription`);
    });
  });
  client.on("message", (_, payload) => {
    const value = Number.parseFloat(payload.toString());
    if (!Number.isFinite(value)) return;
    plot(value, hasMoved);
    hasMoved = false;
  });
  client.on("offline", () => show("state", `Looking for a gateway among ${gateways.join(", ")}`));
  client.on("error", (error) => show("state", `${gateway}: ${error.message}`));
}

show("topic", topic);
if (!window.mqtt) {
  show("state", "MQTT.js is missing. Run the script bundle, which puts it beside this page.");
} else if (!gateways.every((url) => /^wss?:\/\/./.test(url))) {
  show("state", "Each of the gateways must be ws://HOST:PORT or wss://HOST:PORT.");
} else {
  watch();
}
