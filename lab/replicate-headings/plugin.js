// The site calls a heading #which-thresholds, and JupyterLab calls it #Which-thresholds?. The pages link by the first
// name, so this plugin finds the heading whenever a link is followed.
(() => {
  const nameOnSite = (heading) => heading.toLowerCase().replace(/ /g, "-").replace(/[^\p{L}\p{N}_-]/gu, "");

  // JupyterLab does not say when it has drawn all of a page, so this looks for up to ten seconds.
  async function goToHeading(page, fragment) {
    await page.revealed;
    for (let attempt = 0; attempt < 100; attempt++) {
      await new Promise((resume) => setTimeout(resume, 100));
      const headings = [...page.node.querySelectorAll("h1, h2, h3, h4")];
      const heading = headings.find((each) => `#${nameOnSite(each.textContent)}` === fragment);
      if (heading) return heading.scrollIntoView();
    }
  }

  const plugin = {
    id: "replicate-headings:plugin",
    autoStart: true,
    activate(app) {
      app.commands.commandExecuted.connect(async (_, { id, args, result }) => {
        if (id !== "rendermime:handle-local-link" || !args.id) return;
        await result;
        const page = [...app.shell.widgets("main")].find((each) => each.context?.path === args.path && each.isVisible);
        if (page) await goToHeading(page, args.id);
      });
      // A link within a page runs no command.
      document.addEventListener("click", (event) => {
        const fragment = event.target.closest(".jp-RenderedMarkdown a")?.getAttribute("href");
        const page = [...app.shell.widgets("main")].find((each) => each.node.contains(event.target));
        if (page?.context && fragment?.startsWith("#")) goToHeading(page, fragment);
      });
    },
  };

  // JupyterLab loads an extension as a webpack container. One that imports nothing needs no build.
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["replicate-headings"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
