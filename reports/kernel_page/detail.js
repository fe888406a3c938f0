// All that is known of the selected instruction, in each run.
'use strict';

const WAITS_IN_DETAIL = 4;

function placeText(line) {
  if (!PAIRED) return '';
  if (!line.partner) return `only in ${line.run.letter}`;
  if (!line.moved || line.run.side === 0) return '';
  if (line.block.partner !== line.partner.block) return 'from another block';
  const shift = line.index - line.block.first - (line.partner.index - line.partner.block.first);
  if (shift === 0) return 'moved';
  return `${numberText(Math.abs(shift))} ${shift < 0 ? 'earlier' : 'later'}`;
}

function waitText({run, issues}, {cause, awaited, cycles}) {
  return el('span', {className: 'entry'},
    causeSwatch(cause, `${CAUSES[cause]} ${cyclesText(cycles / issues)}`),
    awaited >= 0 && [' for ', lineLink(run.lines[awaited])]);
}

function registerText({run, live}) {
  const waves = wavesWith(run, live);
  return `${countText(live, 'register')} live` +
    (waves > run.row.waves ? `, which would allow ${waves} waves on a core` : '');
}

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${numberText(bytes / 1000 ** power)} ${['', 'k', 'M', 'G', 'T'][power]}B`;
}

const trafficText = ({bytes, hits, dram, ways}) => `${[
  bytes > 0 && `${bytesText(bytes)} in the launch`,
  ...hits.map(({level, rate}) => `${level} ${shareText(rate)} hits`),
  dram >= 1 && `DRAM ${bytesText(dram)}`,
  ways && (ways > 1.005 ? `${ways.toFixed(2)}-way bank conflicts` : 'no bank conflicts'),
].filter(Boolean).join(', ') || 'No traffic'}.`;

function lineDetail(line) {
  const {run, issues, waits, share, caused, block} = line;
  const fact = (...children) => el('p', {}, children);
  const waited = waits.length === 0 ? 'It never waits.' :
    [`Waits ${cyclesText(line.waited / issues)} cycles, ${shareText(share)} of all waves’ time: `,
      waits.slice(0, WAITS_IN_DETAIL).map((wait) => waitText(line, wait)),
      waits.length > WAITS_IN_DETAIL && `and ${waits.length - WAITS_IN_DETAIL} more`];
  return el('div', {},
    el('p', {className: 'code'}, lineLink(line, lineLabel(line)), ` ${lineText(line)}`,
      el('span', {className: 'quiet'}, line.notes && ` ${line.notes}`,
        line.control && ` ; ${line.control}`),
      placeText(line) && tag(placeText(line))),
    fact(issues > 0 ? waited : 'No simulated wave ran it.'),
    fact(`Runs ${numberText(block.visits)}× a wave`, line.unit && ` on the ${line.unit} unit`,
      `. ${registerText(line)}.`,
      caused > 0 && ` Others wait for it ${shareText(caused / run.waveCycles)} of the time.`),
    line.traffic && fact(trafficText(line.traffic)),
    line.source && el('p', {className: 'code'},
      el('span', {className: 'quiet'}, `${sourceKey(line)} `), (sourceText(line) || '').trim()),
    line.input && el('p', {className: 'code input', title: line.input},
      el('span', {className: 'quiet'}, `${baseName(run.row.workload)}:${line.line} `), line.input));
}

function detailPanel() {
  const panel = el('div', {id: 'detail', role: 'group', ariaLabel: 'the selected instruction'});
  SELECTION.listeners.push((line) => panel.replaceChildren(...RUNS.map((run) => {
    const its = run === line.run ? line : line.partner;
    return its ? lineDetail(its) : el('div', {}, note(`${run.letter} has no such instruction.`));
  })));
  return panel;
}
