# `replicate book` executes the notebooks into a fresh copy of the sources, and builds that.
title: Scale in deep image features
author: the replicate-scale contributors
copyright: "2027"
only_build_toc_files: true
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"
  stderr_output: remove-warn  # any warning in a cell fails the build

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions:
    - replicate.publishing.sphinx_checks
    - replicate.publishing.sphinx_scripts
  config:
    bibtex_reference_style: author_year
    mathjax_path: tex-svg-full.js
    mathjax3_config:
      tex: {packages: {"[-]": [noundefined]}}  # an unknown macro is an error, not red text
      options: {enableMenu: false}  # its entries load more files
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_render_markdown_format: myst
    suppress_warnings: [mystnb.unknown_mime_type]  # a movable figure's form for JupyterLab, beside its HTML
    templates_path: [book/templates]
    html_static_path: [book/static]
    html_css_files: [book.css, tables.css]
    html_js_files: [search.js, tables.js]
