// Opens the viewer for the incident that the address names, as in #incident-12.
const FOLDED_STATUS = 10; // channels fit on a screen with the waveforms; a relay may change a hundred

function enableViewer(dialog) {
  const find = (selector) => dialog.querySelector(selector);
  const recorder = find("[name=recorder]");
  const plot = makePlot(find("canvas"), (text) => (find(".status").textContent = text));
  let data; // parsed when it is first needed
  let number = 0;
  let wanted;

  function remark(view) {
    const wave = view.waveform;
    if (!wave) return "To keep the page light, it holds no waveform of this incident.";
    if (wave.error) return `The waveform could not be reopened: ${wave.error}`;
    const remarks = wave.pieces.filter((piece) => piece.thinned).map(({ start, step, count }) => {
      const stretch = `From ${start.toFixed(3)} to ${(start + step * count).toFixed(3)} s`;
      return `${stretch}, only the extremes of each ${Number((2000 * step).toPrecision(2))} ms are kept.`;
    });
    return remarks.join(" ");
  }

  async function show(view) {
    wanted = view;
    const samples = view.waveform?.packed ? await unpack(view.waveform) : null;
    if (wanted !== view) return;
    find("h3").textContent = `No. ${number}: ${view.headline}`;
    find(".evidence").textContent = [view.time, view.evidence].filter(Boolean).join(" · ");
    find(".remark").textContent = remark(view) + (view.status ? "" : " Its status changes did not fit.");
    find(".phasors").replaceChildren(...phasorDiagrams(view, data.colours));
    const drawn = Boolean(samples || view.status?.length);
    for (const part of ["canvas", ".help", "[name=reset]"]) find(part).hidden = !drawn;
    if (!dialog.open) dialog.showModal();
    plot.show(view, samples, data.colours);
    fold(true);
  }

  function fold(folded) {
    const count = wanted.status?.length ?? 0;
    Object.assign(find("[name=all]"), {
      hidden: count <= FOLDED_STATUS,
      textContent: folded ? `All ${count} status channels` : `First ${FOLDED_STATUS} status channels`,
      onclick: () => fold(!folded),
    });
    plot.list(folded ? FOLDED_STATUS : count);
  }

  function follow() {
    const named = Number(/^#incident-(\d+)$/.exec(location.hash)?.[1]);
    if (named) data ??= JSON.parse(dialog.nextElementSibling.textContent);
    const views = data?.cases[named - 1];
    if (!views) return dialog.close();
    number = named;
    recorder.replaceChildren(...views.map((view) => make("option", { textContent: view.name })));
    find("[name=earlier]").disabled = number === 1;
    find("[name=later]").disabled = number === data.cases.length;
    show(views[0]);
  }

  recorder.onchange = () => show(data.cases[number - 1][recorder.selectedIndex]);
  find("[name=reset]").onclick = plot.reset;
  find("[name=earlier]").onclick = () => location.replace(`#incident-${number - 1}`);
  find("[name=later]").onclick = () => location.replace(`#incident-${number + 1}`);
  find("[name=close]").onclick = () => dialog.close();
  // No element has this name, so the page stays where it is.
  dialog.onclose = () => !dialog.open && location.hash.startsWith("#incident-") && location.replace("#-");
  document.querySelector("#incident-table tbody").onclick = ({ target }) => {
    if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a").click();
  };
  addEventListener("hashchange", follow);
  follow();
}

// The reverse of the packing in samples.py.
async function unpack({ packed, pieces, steps, missing }) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const times = pieces.flatMap(({ start, step, count }) =>
    Array.from({ length: count }, (_, i) => start + i * step));
  let level = 0;
  const values = steps.map((step, row) =>
    times.map((_, i) => {
      const at = row * times.length + i;
      level += ((planes[at + planes.length / 2] << 24) >> 16) | planes[at];
      return level === missing ? NaN : level * step;
    }));
  return { times, values };
}

document.querySelectorAll("#viewer").forEach(enableViewer);
