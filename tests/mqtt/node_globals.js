// What MQTT.js takes from Node.js. test_browser.py has esbuild put these in its place.
export { Buffer } from "buffer";
export { default as process } from "process/browser.js";
