// Makes a link of each other frame that a story names.
/* global runs, choose, addressOf, HAS_ADDRESS, element, select */
/* exported linked */

/** @param {string} text @param {Story} story @returns {(Node | string)[]} */
function linked(text, story) {
  const places = (story.mentions ?? []).flatMap((mention) => {
    const [{ words }, found] = [mention, /** @type {number[]} */ ([])];
    for (let at = text.indexOf(words); at >= 0; at = text.indexOf(words, at + 1)) {
      const [before, after] = [text.charAt(at - 1), text.charAt(at + words.length)];
      if (!/\w/.test(before + after)) found.push(at);
    }
    return found.map((at) => ({ at, mention }));
  });
  const pieces = [];
  let done = 0;
  // "frame 7" lies inside "lidar frame 7", which begins first and so takes it.
  for (const { at, mention } of places.sort((a, b) => a.at - b.at)) {
    if (at < done) continue;
    pieces.push(text.slice(done, at), link(mention, story));
    done = at + mention.words.length;
  }
  return [...pieces, text.slice(done)];
}

/** @param {Mention} mention @param {Story} story */
function link({ words, run: label, id }, story) {
  const run = runs.find((it) => it.label === label);
  if (!run) return words;
  // Of frames that share an id, the one that mattered is the last to begin before this one ended.
  const end = runs[story.run].starts[story.at] + story.latency_ns;
  const places = run.placesOf(BigInt(id));
  const at = places.findLast((it) => run.starts[it] <= end) ?? places.at(0) ?? null;
  const target = { run, at, absentId: at === null ? BigInt(id) : null };

  /** @type {HTMLElement} */
  const made = element(HAS_ADDRESS ? "a" : "button", "link", words);
  if (HAS_ADDRESS) made.setAttribute("href", addressOf(target));
  made.addEventListener("click", (event) => {
    if (HAS_ADDRESS && (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) return;
    event.preventDefault();
    choose(target);
    // The link is gone, and the keyboard would otherwise start again from the top.
    select("#story").focus();
  });
  return made;
}
