// Plays each of `data.replays` from above, with the ego in the middle. Lengths are cm, and angles mrad.
const VIEW_WIDTH = 8000;
const LEAP = 5000; // An actor that moves further between two frames is another one.
const RULE_COLOURS = ["#dc2626", "#eab308", "#16a34a", "#7f1d1d", "#ffffff"];
const KIND_COLOURS = { vehicle: "#334155", cyclist: "#e11d48", pedestrian: "#e11d48", object: "#78716c" };
const SURFACES = { driving: "#c7ccd4", junction: "#c7ccd4", shoulder: "#dde0e3" };

function trace(pen, points) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
}

function stroke(pen, points, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dashes);
  trace(pen, points);
  pen.stroke();
}

function box(pen, [x, y, heading], [length, width], colour, pointed) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(heading / 1000);
  pen.fillStyle = colour;
  pen.fillRect(-length / 2, -width / 2, length, width);
  if (pointed) stroke(pen, [[0.2 * length, -0.3 * width], [0.36 * length, 0], [0.2 * length, 0.3 * width]], "#fff", 14);
  pen.restore();
}

function drawRoad(pen, replay, frame) {
  for (const lane of replay.lanes) {
    pen.fillStyle = SURFACES[lane.use];
    trace(pen, [...lane.left, ...[...lane.right].reverse()]);
    pen.fill();
  }
  for (const lane of replay.lanes.filter((each) => each.use === "driving")) {
    for (const border of [lane.left, lane.right]) stroke(pen, border, "#fff", 12);
  }
  stroke(pen, replay.route, "#60a5fa", 22, [110, 110]);
  pen.beginPath();
  pen.arc(...replay.route.at(-1), 90, 0, 2 * Math.PI);
  pen.setLineDash([]);
  pen.stroke();
  for (const line of replay.lines) box(pen, line.pose, [60, 360], RULE_COLOURS[line.rules[frame]], false);
}

function between([x, y, heading], [nextX, nextY, nextHeading], share) {
  if (Math.hypot(nextX - x, nextY - y) > LEAP) return [x, y, heading];
  const turn = (nextHeading - heading) / 1000;
  return [x + share * (nextX - x), y + share * (nextY - y), heading + share * 1000 * Math.atan2(Math.sin(turn), Math.cos(turn))];
}

function draw(canvas, replay, seconds) {
  const pen = canvas.getContext("2d");
  const frame = Math.max(0, replay.times.findLastIndex((time) => time <= seconds + 1e-6));
  const next = Math.min(frame + 1, replay.times.length - 1);
  const share = next > frame ? (seconds - replay.times[frame]) / (replay.times[next] - replay.times[frame]) : 0;
  const colourAt = (index) => data.colours[replay.rungs[index] ?? 0];
  const ego = between(replay.ego[frame], replay.ego[next], share);
  const scale = canvas.width / VIEW_WIDTH;
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(scale, 0, 0, -scale, canvas.width / 2 - scale * ego[0], canvas.height / 2 + scale * ego[1]);

  drawRoad(pen, replay, frame);
  for (let index = 0; index <= frame; index++) {
    stroke(pen, [replay.ego[index], index < frame ? replay.ego[index + 1] : ego], colourAt(index), 26);
  }
  for (const [member, ...pose] of replay.actors[frame]) {
    const [kind, ...size] = replay.cast[member];
    const later = replay.actors[next].find(([other]) => other === member)?.slice(1) ?? pose;
    box(pen, between(pose, later, share), size.map((side) => Math.max(side, 70)), KIND_COLOURS[kind], kind === "vehicle");
  }
  pen.globalAlpha = 0.85; // Whatever it has run over stays visible.
  box(pen, ego, replay.size, colourAt(frame), true);
  pen.globalAlpha = 1;

  pen.resetTransform();
  const guard = replay.rungs[frame] ? `   ${data.rungs[replay.rungs[frame]]}   ${replay.causes[frame] ?? ""}` : "";
  Object.assign(pen, { font: "28px system-ui, sans-serif", fillStyle: "#0f172a" });
  pen.fillText(`${seconds.toFixed(1)} s   ${(replay.ego[frame][3] / 100).toFixed(1)} m/s${guard}`, 20, 40);
  stroke(pen, [[20, canvas.height - 20], [20 + 1000 * scale, canvas.height - 20]], "#0f172a", 3);
  pen.fillText("10 m", 20, canvas.height - 32);
}

for (const article of document.querySelectorAll("article")) {
  const replay = data.replays[article.dataset.replay];
  const [canvas, slider, button] = ["canvas", "input", ".play"].map((part) => article.querySelector(part));
  const end = replay.times.at(-1);
  let [seconds, playing, lastDrawn] = [0, null, null];

  const show = (time) => {
    seconds = Math.min(Number(time), end);
    slider.value = seconds;
    draw(canvas, replay, seconds);
  };
  const pause = () => {
    cancelAnimationFrame(playing);
    [playing, lastDrawn, button.textContent] = [null, null, "Play"];
  };
  const animate = (now) => {
    show(seconds + (now - (lastDrawn ?? now)) / 1000);
    lastDrawn = now;
    if (seconds < end) playing = requestAnimationFrame(animate);
    else pause();
  };
  button.onclick = () => {
    if (playing !== null) return pause();
    if (seconds >= end) seconds = 0;
    [playing, button.textContent] = [requestAnimationFrame(animate), "Pause"];
  };
  slider.max = end;
  slider.oninput = () => show(slider.value);
  for (const jump of article.querySelectorAll("[data-time]")) {
    jump.onclick = () => {
      pause();
      show(jump.dataset.time);
    };
  }
  // It opens on what went most wrong.
  show((article.querySelector(".bad-event [data-time]") ?? article.querySelector("[data-time]"))?.dataset.time ?? 0);
}
