// Follows the dashboard's own links without reloading it, and brings what is selected into view.
if (!window.toolreelLinks) {
  window.toolreelLinks = true;

  document.addEventListener("click", (event) => {
    const link = event.target.closest(".tr a[href]");
    if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.pathname !== location.pathname) document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
    history.pushState({}, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
  });

  const positions = new Map(); // a pane that is drawn again stays where the reader had scrolled it
  document.addEventListener(
    "scroll",
    ({ target }) => target.dataset?.pane && positions.set(target.dataset.pane, target.scrollTop),
    true,
  );
  const revealed = new Map();
  const place = () => {
    for (const pane of document.querySelectorAll(".tr [data-pane]:not([data-placed])")) {
      pane.dataset.placed = "";
      pane.scrollTop = positions.get(pane.dataset.pane) ?? 0;
      const selected = pane.querySelector(".selected");
      if (!selected || revealed.get(pane.dataset.pane) === location.search) continue;
      revealed.set(pane.dataset.pane, location.search);
      const [item, view] = [selected.getBoundingClientRect(), pane.getBoundingClientRect()];
      if (item.top < view.top || item.bottom > view.bottom) pane.scrollTop += item.top - view.top - 56;
      positions.set(pane.dataset.pane, pane.scrollTop);
    }
  };
  new MutationObserver(() => requestAnimationFrame(place)).observe(document.body, { childList: true, subtree: true });
  requestAnimationFrame(place);
}
