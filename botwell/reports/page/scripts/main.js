// Opens the view that the address names, and starts the page.
const VIEWS = new Map(
  Object.entries({
    answers: answersView,
    review: reviewView,
    grades: gradesView,
    poor: poorView,
    check: spotCheckView,
  }),
);
const reader = byId("reader");
let newestView = 0;
let pressed; // This is where the pointer last went down.

async function showView(state, earlierScroll) {
  const thisView = ++newestView;
  await (state.view && loaded);
  const view = await VIEWS.get(state.view)?.(state);
  if (thisView !== newestView) return; // The address changed while the texts were being unpacked.
  if (!view) return reader.close();
  // A vote's button must not keep the focus, or the space bar would press it again in place of scrolling.
  const focused = state.view === "check" ? null : document.activeElement.id;
  const isSameQuestion = state.view === "answers" && reader.dataset.shown === `${state.view} ${state.q}`;
  const scrolled = earlierScroll ?? (isSameQuestion ? byId("reader-body").scrollTop : 0);
  reader.dataset.view = state.view;
  reader.dataset.shown = `${state.view} ${state.q}`;
  for (const part of ["title", "controls", "body", "footer"]) fill(byId(`reader-${part}`), view[part]);
  if (!reader.open) reader.showModal();
  (reader.querySelector(`[id="${focused}"]:enabled`) ?? byId("reader-body")).focus({ preventScroll: true });
  byId("reader-body").scrollTo(0, scrolled);
}

reader.addEventListener("cancel", (event) => {
  event.preventDefault();
  openView();
});
reader.addEventListener("close", () => reader.open || !address().view || openView());
byId("reader-close").addEventListener("click", () => openView());
// The backdrop closes the reader, but not when a selection of text ends on it.
reader.addEventListener("pointerdown", ({ target }) => {
  pressed = target;
});
reader.addEventListener("click", ({ target }) => target === reader && pressed === reader && openView());
byId("copy-request")?.addEventListener("click", ({ target }) =>
  copyText(target, byId("request").textContent, byId("request")),
);
watch(VIEW_KEYS, (state) => showView(state, history.state?.scrolled));
redraw();
document.body.classList.add("drawn");
if (!scrollY) byId(address().at)?.scrollIntoView();
