# A page's scripts share one scope, so .ci/run joins them before it lints them.
root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2020}
globals: {Chart: readonly}
rules:
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 100]
  no-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, single]
  semi: error
  # Users' text must never be parsed as HTML.
  no-restricted-properties:
    [error, {property: innerHTML}, {property: outerHTML}, {property: insertAdjacentHTML}]
