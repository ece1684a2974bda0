// The chosen frame's story, and the controls that choose another.
/* global data, choice, choose, onChoice, report, runs, describe, waterfalls, kindsLegend, element,
   select */
/* exported showChosen */

function showChosen() {
  const input = select("#id", HTMLInputElement);
  input.addEventListener("input", () => input.setCustomValidity(""));
  select("#find").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = input.value.trim();
    const at = /^\d+$/.test(text) ? choice.run.ids.indexOf(BigInt(text)) : -1;
    if (at >= 0) return choose({ at });
    input.setCustomValidity("This run shows no finished, dropped or late frame with that id.");
    input.reportValidity();
  });

  const steppers = [stepper("#previous", "Previous", -1), stepper("#next", "Next", 1)];
  select("#kinds").append(...kindsLegend());
  const update = () => {
    const { run, at } = choice;
    input.value = at === null ? "" : String(run.ids[at]);
    input.size = Math.max(8, input.value.length);
    input.setCustomValidity("");
    for (const refresh of steppers) refresh();
    tell(run, at);
  };
  update();
  onChoice(update);
}

/**
 * Returns what brings the button up to date.
 * @param {string} selector @param {string} word @param {1 | -1} step
 */
function stepper(selector, word, step) {
  const button = select(selector, HTMLButtonElement);
  const target = () => choice.run.nextLate(choice.at ?? -1, step);
  button.addEventListener("click", () => choose({ at: target() }));
  return () => {
    button.textContent = `${word} ${choice.run.lateName}`;
    button.disabled = target() === null;
  };
}

/** @param {Run} run @param {number | null} at */
function tell(run, at) {
  const story = at === null ? undefined : run.stories.get(at);
  select("#kinds").hidden = !story;
  select("#waterfalls").replaceChildren(...(story ? waterfalls(run, story) : []));
  const words = select("#story");
  if (story || at === null) {
    words.replaceChildren(element("p", "", story?.text ?? "No frame is chosen."));
    for (const [title, calls] of story?.stacks ?? []) {
      words.append(element("pre", "stack", [`${title}:`, ...calls].join("\n  ")));
    }
    if (story?.cure) words.append(element("p", "note", `The usual cure: ${story.cure}`));
  } else {
    words.replaceChildren(
      element("p", "", describe({ run, at }).join(" ")),
      element("p", "note", "This file has only some frames' waterfalls. For this one, run:"),
      element("pre", "", element("code", "", explainCommand({ run, at }))),
    );
  }
}

/** @param {Frame} frame */
function explainCommand({ run, at }) {
  const words = ["lateframe", "explain", ...report.traces, "--id", String(run.ids[at])];
  const { name } = run.figures;
  if (runs.length > 1) words.push(...(name.startsWith("-") ? [`--run=${name}`] : ["--run", name]));
  const deadline = report.frames.deadline_ns;
  if (deadline !== null) words.push("--deadline", `${deadline / 1e6}ms`);
  if (data.frame_span !== null) words.push(`--frame=${data.frame_span}`);
  if (data.warmup_frames !== null) words.push("--warmup", String(data.warmup_frames));
  return words.map(quoted).join(" ");
}

/** For a POSIX shell. @param {string} word */
function quoted(word) {
  return /^[\w./:=+,@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
