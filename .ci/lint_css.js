// Checks style sheets against the grammar of CSS. Debian has CSSTree, but no linter built on it.
/* eslint-env node */
'use strict';

const fs = require('fs');
const {generate, lexer, parse, walk} = require('css-tree');

// The first file sets variables for the others.
const [theme, ...files] = process.argv.slice(2);
const shared = fs.readFileSync(theme, 'utf8');

for (const file of files) {
  const text = fs.readFileSync(file, 'utf8');
  const report = (line, message) => {
    console.error(`${file}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const onParseError = ({line, message}) => report(line, message);
  walk(parse(text, {positions: true, onParseError}), (node) => {
    if (node.type === 'Function' && node.name === 'var') {
      const {name} = node.children.first;
      if (!(shared + text).includes(`${name}:`)) {
        report(node.loc.start.line, `${name} is never set`);
      }
    }
    if (node.type !== 'Declaration' || node.property.startsWith('--')) return;
    // What a variable stands for is known only in the page.
    const error = generate(node.value).includes('var(') ?
      lexer.checkPropertyName(node.property) : lexer.matchDeclaration(node).error;
    if (error) report(node.loc.start.line, error.message);
  });
}
