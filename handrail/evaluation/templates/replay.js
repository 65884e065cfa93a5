// Plays `scene.flights` as a wireframe. Lengths are millimetres in the world frame.
const [canvas, chooser, slider, button] = ["view", "flight", "time", "play"].map((id) => document.getElementById(id));
const pen = canvas.getContext("2d");
const END_PAUSE = 1.5;
let flight, low, high, centre, size;
choose(0);
// Flat surroundings are best seen from high above.
let [seconds, playing, yaw, pitch, lastDrawn] = [0, true, 0.45, high[2] - low[2] < size / 50 ? 1.1 : 0.3, null];

function choose(index) {
  flight = scene.flights[index];
  const points = [...flight.body[0].flat(), ...(flight.scenery.length ? flight.scenery.flat() : flight.position)];
  const bound = (pick) => [0, 1, 2].map((axis) => points.reduce((most, point) => pick(most, point[axis]), points[0][axis]));
  [low, high] = [Math.min, Math.max].map(bound);
  centre = low.map((value, axis) => (value + high[axis]) / 2);
  size = Math.max(1000, Math.hypot(...low.map((value, axis) => high[axis] - value)));
}

function project(point) {
  const [x, y, z] = point.map((value, axis) => (value - centre[axis]) / size);
  const right = x * Math.cos(yaw) + y * Math.sin(yaw);
  const away = y * Math.cos(yaw) - x * Math.sin(yaw);
  const up = z * Math.cos(pitch) + away * Math.sin(pitch);
  const scale = (2.2 * canvas.height) / Math.max(0.2, 2 + away * Math.cos(pitch) - z * Math.sin(pitch));
  return [canvas.width / 2 + scale * right, canvas.height / 2 - scale * up];
}

function line(points, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  pen.setLineDash(dashes);
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...project(point)));
  pen.stroke();
}

function drawGround() {
  const spacing = 10 ** Math.round(Math.log10(size / 10));
  for (let x = low[0]; x <= high[0]; x += spacing) line([[x, low[1], 0], [x, high[1], 0]], "#dbe2ea", 1);
  for (let y = low[1]; y <= high[1]; y += spacing) line([[low[0], y, 0], [high[0], y, 0]], "#dbe2ea", 1);
}

function draw(frame) {
  const colourAt = (index) => scene.colours[flight.rung[index]];
  const [x, y, z] = flight.position[frame];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  drawGround();
  flight.scenery.forEach((edge) => line(edge, "#f08a8a", 1.5));
  if (flight.goal) {
    line(flight.goal, "#94a3b8", 1.5, [2, 6]);
    pen.setLineDash([]);
    pen.beginPath();
    pen.arc(...project(flight.goal[frame]), 8, 0, 2 * Math.PI);
    pen.stroke();
  }
  line([[x, y, z], [x, y, 0]], "#94a3b8", 1, [4, 4]);
  for (let index = 1; index <= frame; index++) line(flight.position.slice(index - 1, index + 1), colourAt(index), 2.5);
  flight.body[frame].forEach((part) => line(part, "#0f172a", 4));

  const cause = flight.cause[frame] === "none" ? "" : flight.cause[frame];
  Object.assign(pen, { font: "26px system-ui, sans-serif", fillStyle: colourAt(frame) });
  pen.fillText(`${(frame * flight.step).toFixed(2)} s   ${scene.rungs[flight.rung[frame]]}   ${cause}`, 24, 42);
  pen.fillStyle = "#0f172a";
  if (frame === flight.rung.length - 1) pen.fillText(`It ${flight.ending}.`, 24, canvas.height - 24);
}

function animate(now) {
  const last = flight.rung.length - 1;
  if (playing && lastDrawn !== null) seconds = (seconds + (now - lastDrawn) / 1000) % (last * flight.step + END_PAUSE);
  lastDrawn = now;
  const frame = Math.min(last, Math.round(seconds / flight.step));
  slider.max = last;
  slider.value = frame;
  draw(frame);
  requestAnimationFrame(animate);
}

function setPlaying(value) {
  playing = value;
  button.textContent = playing ? "Pause" : "Play";
}

scene.flights.forEach((each) => chooser.add(new Option(each.title)));
chooser.onchange = () => {
  choose(chooser.selectedIndex);
  seconds = 0;
  setPlaying(true);
};
button.onclick = () => setPlaying(!playing);
slider.oninput = () => {
  seconds = slider.value * flight.step;
  setPlaying(false);
};
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  yaw -= event.movementX / 200;
  pitch = Math.min(Math.PI / 2, Math.max(0, pitch + event.movementY / 200));
};
requestAnimationFrame(animate);
