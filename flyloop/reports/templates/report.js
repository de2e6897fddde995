const byId = (id) => document.getElementById(id);
const followers = []; // each shows the run at a given time

function draw(element, figure, margin) {
  const layout = { height: 280, font: { family: "system-ui, sans-serif" }, margin, ...figure.layout };
  // Plotly would otherwise offer a button that uploads the data.
  return Plotly.newPlot(element, figure.data, layout, { responsive: true, displaylogo: false, showSendToCloud: false });
}

function addPlot(element, figure) {
  const timed = figure.timed && page.duration;
  const margin = { l: 130, r: 190, t: 10, b: 45, autoexpand: !timed }; // equal, so that the times line up
  if (timed) figure.layout.xaxis.range = [0, page.duration];
  return draw(element, figure, margin).then(() => {
    if (!timed) return;
    const cursor = element.appendChild(Object.assign(document.createElement("div"), { className: "cursor" }));
    followers.push((time) => {
      const [start, stop] = element.layout.xaxis.range;
      const share = (time - start) / (stop - start);
      cursor.hidden = share < 0 || share > 1;
      const left = margin.l + share * (element.clientWidth - margin.l - margin.r);
      Object.assign(cursor.style, { left: `${left}px`, top: `${margin.t}px`, bottom: `${margin.b}px` });
    });
    element.on("plotly_relayout", show);
  });
}

async function addArena() {
  await draw(byId("arena"), page.arena, { l: 55, r: 10, t: 10, b: 45 });
  const { times, x, y, heading } = page.poses;
  followers.push((time) => {
    const row = Math.max(times.findLastIndex((each) => each <= time), 0);
    const marker = {
      symbol: x[row].map((_, k) => (k ? "circle" : "arrow")),
      color: x[row].map((_, k) => (k ? "#222" : "#d62839")),
      angle: 90 - heading[row],
      size: 15,
    };
    Plotly.restyle("arena", { x: [x[row]], y: [y[row]], marker: [marker] }, page.arena.data.length - 1);
  });
}

function addEyes() {
  const canvas = byId("eyes");
  const pen = canvas.getContext("2d");
  const frames = Uint8Array.from(atob(page.eyes.frames), (letter) => letter.charCodeAt(0));
  const rays = page.eyes.angles.flatMap((eye, k) => eye.map(([azimuth, elevation]) => [azimuth + (k ? -14 : 14), elevation]));
  const scale = canvas.width / 330;
  followers.push((time) => {
    const frame = Math.min(Math.floor(time / page.eyes.step_s), frames.length / rays.length - 1);
    pen.fillStyle = "#c9d3e3";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    rays.forEach(([azimuth, elevation], k) => {
      const grey = frames[frame * rays.length + k];
      pen.fillStyle = `rgb(${grey} ${grey} ${grey})`;
      pen.beginPath();
      pen.arc(canvas.width / 2 - azimuth * scale, canvas.height / 2 - elevation * scale, 2.7 * scale, 0, 2 * Math.PI);
      pen.fill();
    });
  });
}

function show() {
  const time = byId("time").valueAsNumber;
  byId("clock").value = `${time.toFixed(3)} s`;
  followers.forEach((follow) => follow(time));
}

function addPlayer() {
  const [button, slider] = [byId("play"), byId("time")];
  let last = null; // when the last frame was drawn, while playing
  function frame(now) {
    if (last === null) return;
    slider.value = slider.valueAsNumber + Math.max(now - last, 0) / 1000;
    last = now;
    show();
    if (slider.valueAsNumber < page.duration - 1e-9) requestAnimationFrame(frame);
    else button.click();
  }
  button.onclick = () => {
    last = last === null ? performance.now() : null;
    button.textContent = last === null ? "Play" : "Pause";
    if (last !== null && slider.valueAsNumber >= page.duration - 1e-9) slider.value = 0;
    requestAnimationFrame(frame);
  };
  slider.oninput = show;
  show();
}

(async () => {
  if (page.arena) await addArena();
  if (page.eyes?.frames) addEyes();
  await Promise.all([...document.querySelectorAll(".plot")].map((element, k) => addPlot(element, page.figures[k])));
  if (page.duration) addPlayer();
  document.body.dataset.readyMs = Math.round(performance.now());
})();
