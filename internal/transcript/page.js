// @ts-check
// The page is complete without this script. It adds search, keys, and showing
// one branch at a time, and never turns text into markup.
"use strict";
{
  const maxMatches = 2000;
  const root = document.documentElement;
  const narrow = matchMedia("(max-width: 56rem)");

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  /** @param {string} selector @param {ParentNode} within */
  const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

  const query = /** @type {HTMLInputElement} */ (byId("query"));
  const outline = /** @type {HTMLDetailsElement} */ (byId("outline"));

  // Branches. A segment follows its parent in the page, so hiding all but one
  // path leaves that path in reading order.

  const segments = all(".segment");
  /** @type {HTMLElement[]} The entries on the shown path that the outline lists. */
  let stops = [];
  const outlineLinks = new Map(all("a", outline).map((link) => [link.getAttribute("href")?.slice(1), link]));

  /** @param {HTMLElement} segment */
  function showBranch(segment) {
    const path = new Set([segment]);
    for (const direction of ["parent", "next"]) {
      for (let at = segment, id; (id = at.dataset[direction]); ) path.add((at = byId(id)));
    }
    for (const each of segments) each.hidden = !path.has(each);
    for (const list of all("ol", outline)) list.classList.toggle("off", !path.has(byId(list.dataset.segment ?? "")));
    stops = all(".segment:not([hidden]) > .entry").filter((entry) => outlineLinks.has(entry.id));
  }

  /** Unhides element, whatever branch or fold it is in. @param {Element} element */
  function reveal(element) {
    const segment = element.closest(".segment");
    if (segment instanceof HTMLElement && segment.hidden) showBranch(segment);
    if (root.classList.contains("no-tools") && element.closest(".reply > details, .reply:not(:has(> .prose))")) toggleTools();
    for (let at = element; at.parentElement; at = at.parentElement) {
      if (at.parentElement instanceof HTMLDetailsElement && at.tagName !== "SUMMARY") at.parentElement.open = true;
    }
  }

  /** @param {string} hash */
  function goTo(hash) {
    const target = document.getElementById(hash.slice(1));
    if (!target) return;
    reveal(target);
    if (target instanceof HTMLDetailsElement) target.open = true;
    target.scrollIntoView();
  }

  /** Switches branch and leaves the tabs where they were on screen. @param {HTMLAnchorElement} tab */
  function switchBranch(tab) {
    const before = tab.parentElement?.getBoundingClientRect().top ?? 0;
    const segment = byId(tab.hash.slice(1));
    showBranch(segment);
    const [current] = all(".fork [aria-current]", segment);
    scrollBy(0, (current.parentElement?.getBoundingClientRect().top ?? 0) - before);
    current.focus();
    history.replaceState(null, "", tab.hash);
  }

  /** Steps through the branches at the last fork on or above the screen. @param {number} step */
  function stepBranch(step) {
    const forks = all(".segment:not([hidden]) > .fork");
    const fork = forks.findLast((each) => each.getBoundingClientRect().top < innerHeight) ?? forks[0];
    const tabs = fork ? all("a", fork) : [];
    const tab = tabs[tabs.findIndex((each) => each.hasAttribute("aria-current")) + step];
    if (tab instanceof HTMLAnchorElement) switchBranch(tab);
  }

  // The outline follows the reader.

  /** Counts the stops that start above y. @param {number} y */
  function stopsAbove(y) {
    let low = 0;
    for (let high = stops.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (stops[middle].getBoundingClientRect().top < y) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {number} step */
  function stepStop(step) {
    const line = parseFloat(getComputedStyle(root).scrollPaddingTop);
    const stop = stops[step > 0 ? stopsAbove(line + 2) : stopsAbove(line - 2) - 1];
    if (!stop) return;
    stop.tabIndex = -1;
    stop.focus({ preventScroll: true });
    stop.scrollIntoView();
  }

  function markOutline() {
    const link = outlineLinks.get(stops[Math.max(stopsAbove(innerHeight / 3) - 1, 0)]?.id);
    if (!link || link.hasAttribute("aria-current")) return;
    outline.querySelector("[aria-current]")?.removeAttribute("aria-current");
    link.setAttribute("aria-current", "location");
    const box = outline.getBoundingClientRect();
    const { top, bottom } = link.getBoundingClientRect();
    if (top < box.top || bottom > box.bottom) outline.scrollTop += top - box.top - box.height / 2;
  }

  // Search covers every branch and fold.

  /** @type {Range[]} */
  let matches = [];
  let current = 0;
  let searched = "";

  /** Yields pattern's matches in entry, which may span its text nodes. @param {Element} entry @param {RegExp} pattern */
  function* rangesIn(entry, pattern) {
    const nodes = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
    let start = 0;
    let end = 0;
    /** @param {number} offset */
    const nodeAt = (offset) => {
      while (end <= offset) [start, end] = [end, end + /** @type {Text} */ (nodes.nextNode()).length];
      return nodes.currentNode;
    };
    for (const match of (entry.textContent ?? "").matchAll(pattern)) {
      const range = new Range();
      const last = match.index + match[0].length - 1;
      range.setStart(nodeAt(match.index), match.index - start);
      range.setEnd(nodeAt(last), last + 1 - start);
      if (!range.startContainer.parentElement?.closest(".hint")) yield range;
    }
  }

  function search() {
    searched = query.value;
    matches = [];
    const pattern = new RegExp(searched.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
    entries: for (const entry of searched ? all(".entry") : []) {
      for (const range of rangesIn(entry, pattern)) if (matches.push(range) === maxMatches) break entries;
    }
    CSS.highlights?.set("match", new Highlight(...matches));
    showMatch(0);
  }

  /** @param {number} index */
  function showMatch(index) {
    current = (index + matches.length) % matches.length;
    const range = matches[current];
    const more = matches.length === maxMatches ? "+" : "";
    byId("count").textContent = range ? `${current + 1}/${matches.length}${more}` : "No match";
    CSS.highlights?.set("current", range ? new Highlight(range) : new Highlight());
    const element = range?.startContainer.parentElement;
    if (!element) return;
    reveal(element);
    element.scrollIntoView({ block: "center", inline: "nearest" });
    scrollBy(0, range.getBoundingClientRect().top - innerHeight / 3);
  }

  /** @param {number} step */
  const stepMatch = (step) => (query.value === searched ? showMatch(current + step) : search());

  // Controls.

  function toggleFolds() {
    const open = byId("expand").ariaPressed !== "true";
    byId("expand").ariaPressed = String(open);
    for (const fold of all("main details")) fold.toggleAttribute("open", open);
    byId("expand").textContent = open ? "Fold all" : "Expand all";
  }

  /** Leaves only what was said, or brings the calls and thinking back. */
  function toggleTools() {
    byId("tools").textContent = root.classList.toggle("no-tools") ? "Show tools" : "Hide tools";
  }

  function toggleTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  }

  /** Moves the one Copy button to the code under the pointer. @param {Event} event */
  function offerCopy({ target }) {
    const copy = byId("copy");
    if (target === copy || !(target instanceof Element)) return;
    const code = target.closest(".prose pre, .listing:not(.diff)");
    copy.hidden = !code || !navigator.clipboard;
    if (!code) return;
    const { top, right } = code.getBoundingClientRect();
    Object.assign(copy.style, { top: `${top + scrollY}px`, left: `${right + scrollX}px` });
    copy.textContent = "Copy";
    copy.onclick = async () => {
      await navigator.clipboard.writeText(all("code", code).map((part) => part.textContent).join(""));
      copy.textContent = "Copied";
    };
  }

  /** @type {Record<string, () => void>} */
  const keys = {
    "/": () => query.select(),
    n: () => stepMatch(1),
    N: () => stepMatch(-1),
    j: () => stepStop(1),
    k: () => stepStop(-1),
    "]": () => stepBranch(1),
    "[": () => stepBranch(-1),
    e: toggleFolds,
    h: toggleTools,
    t: toggleTheme,
  };

  addEventListener("keydown", (event) => {
    if (event.isComposing || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    if (event.target === query) {
      if (event.key === "Enter") stepMatch(event.shiftKey ? -1 : 1);
      else if (event.key === "Escape") query.blur();
      else return;
    } else if (Object.hasOwn(keys, event.key)) keys[event.key]();
    else return;
    event.preventDefault();
  });

  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[href^='#']");
    if (!link) return;
    if (narrow.matches) outline.open = false;
    if (link instanceof HTMLAnchorElement && link.matches(".fork a")) {
      event.preventDefault();
      switchBranch(link);
    } else goTo(link.getAttribute("href") ?? "");
  });

  let typing = 0;
  query.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => query.value !== searched && search(), 200);
  });
  byId("next").onclick = keys.n;
  byId("previous").onclick = keys.N;
  byId("expand").onclick = toggleFolds;
  byId("tools").onclick = toggleTools;
  byId("theme").onclick = toggleTheme;
  addEventListener("mouseover", offerCopy);
  addEventListener("hashchange", () => goTo(location.hash));
  addEventListener("scroll", markOutline, { passive: true });
  narrow.addEventListener("change", () => (outline.open = !narrow.matches));

  const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
  const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    if (isNaN(date.getTime())) continue;
    time.title = calendar.format(date);
    time.textContent = time.closest("#top") ? time.title : clock.format(date);
  }

  root.classList.add("scripted");
  byId("search").hidden = byId("controls").hidden = false;
  outline.open = !narrow.matches;
  if (segments.length) showBranch(segments[0]);
  goTo(location.hash);
  markOutline();
}
