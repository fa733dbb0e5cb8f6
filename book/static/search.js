// Sphinx's search drops numbers, and finds a heading only if the query is half of it or more. So "Figure 4" would give
// every page with the word "figure". This puts first the headings that hold the whole query, numbers included.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return; // only the search page has it

  const NUMBER = String.raw`\d+(?:\.\d+)?`;
  const NUMBERED = new RegExp(
    String.raw`\b(fig|tab|eq|sec)(?:ure|le|uation|tion)?s?\.?\s*(${NUMBER}(?:(?:,? and |, | to |[-–])${NUMBER})*)`,
    "g",
  );

  const isNumbered = (text) => Boolean(text.toLowerCase().match(NUMBERED));

  // "3 to 5 and 7" gives 3, 4, 5 and 7.
  function numbersIn(list) {
    const spelt = list.replace(/(?<![\d.])(\d\d?)(?: to |[-–])(\d\d?)(?![\d.])/g, (_, first, last) =>
      Array.from({ length: last - first + 1 }, (_, step) => Number(first) + step).join(" "),
    );
    return spelt.match(new RegExp(NUMBER, "g")) ?? [];
  }

  // A numbered table or figure is one term, such as "fig 4", so that "Figure 1 and Table 4" does not match it.
  function termsOf(text) {
    const lower = text.toLowerCase();
    const stemmer = new Stemmer();
    const numbered = [...lower.matchAll(NUMBERED)].flatMap(([, kind, list]) =>
      numbersIn(list).map((number) => `${kind} ${number}`),
    );
    const words = splitQuery(lower.replace(NUMBERED, " ").replace(/\bmatrices\b/g, "matrix"))
      .filter((word) => !stopwords.includes(word))
      .map((word) => stemmer.stemWord(word));
    return [...numbered, ...words];
  }

  // In the form of Sphinx's results, which it shows from the last to the first. A heading leads that has the query
  // as it was typed ("mAP" and not "map"), then a paper's own figure or table, and then that with the fewest other words.
  function headingsWith(terms, query) {
    const { alltitles, docnames, filenames, titles } = Search._index;
    return Object.entries(alltitles)
      .map(([heading, places]) => ({ heading, places, held: termsOf(heading) }))
      .filter(({ held }) => terms.every((term) => held.includes(term)))
      .sort(
        (one, other) =>
          one.heading.includes(query) - other.heading.includes(query) ||
          isNumbered(one.heading) - isNumbered(other.heading) ||
          other.held.length - one.held.length,
      )
      .flatMap(({ heading, places }) =>
        places.map(([page, anchor]) => {
          const title = heading === titles[page] ? heading : `${titles[page]} > ${heading}`;
          return [docnames[page], title, anchor ? `#${anchor}` : "", null, Scorer.title, filenames[page]];
        }),
      );
  }

  const searchText = Search._performSearch;
  Search._performSearch = (query, ...parsed) => {
    const terms = termsOf(query);
    const headings = terms.length ? headingsWith(terms, query.trim()) : [];
    if (headings.length && isNumbered(query)) return headings;
    const isNew = ([page, , anchor]) => !headings.some((found) => found[0] === page && found[2] === anchor);
    return [...searchText(query, ...parsed).filter(isNew), ...headings];
  };
});
