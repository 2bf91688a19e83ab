const PAGE_SIZE = 10;
const REFRESH_MS = 1000;
const TIMEOUT_MS = 8000;
const TOKEN_KEY = 'rollrank-token';

const $ = id => document.getElementById(id);
const calm = matchMedia('(prefers-reduced-motion: reduce)');

let boards = [];
// What is being looked at. It lives in the address too, so that a view can be shared.
let view = {};
let period = null;
let timer = 0;
let round = 0;

class Refusal extends Error {
  constructor(status, body) {
    super(body.error);
    this.status = status;
  }
}

const withoutBlanks = params => new URLSearchParams(Object.entries(params).filter(([, value]) => value));

async function get(path, params = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`v1/${path}?${withoutBlanks(params)}`, {
    // A header holds bytes, so a token goes as its UTF-8.
    headers: token ? {Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`} : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  // Scores stay as the digits that were sent: a double would round the largest.
  const body = JSON.parse(await response.text(), (key, value, context) =>
    (key === 'score' || key === 'gap') && value !== null ? context?.source ?? String(value) : value);
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

const currentBoard = () => boards.find(board => board.name === view.board);
const grouped = number => String(number).replace(/\d+/, whole => whole.replace(/\B(?=(\d{3})+$)/g, ','));

function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).hidden = !text;
}

// wallTime is an instant in the board's zone, as 2023-12-25 13:00.
function wallTime(instant) {
  const timeZone = currentBoard().timezone;
  return new Date(instant).toLocaleString('sv-SE', {timeZone, dateStyle: 'short', timeStyle: 'short'});
}

function duration(milliseconds) {
  const seconds = Math.ceil(milliseconds / 1000);
  const days = Math.floor(seconds / 86400);
  const clock = new Date(seconds * 1000).toISOString().slice(11, 19);
  return days ? `${grouped(days)} d ${clock}` : clock;
}

function describe(board) {
  const [, length, unit] = board.window.match(/^(\d+)([dh])$/) ?? [];
  const span = length ? `Rolling ${length} ${unit === 'd' ? 'days' : 'hours'}`
    : board.window !== 'all' ? `Calendar ${board.window}`
    : board.from || board.until ? 'Campaign' : 'All time';
  const score = {sum: 'total', max: 'maximum', min: 'minimum', latest: 'latest value'}[board.op];
  const parts = [span, `${board.order === 'desc' ? 'highest' : 'lowest'} ${score} wins`];
  if (board.ties === 'first') parts.push('first to reach a score ranks higher');
  return parts.join(' · ');
}

// showRows keeps each member's row, so that focus survives and an overtaking can be seen.
function showRows(body, entries) {
  const old = new Map([...body.rows].map(row => [row.dataset.member, {row, top: row.offsetTop}]));
  const largest = Math.max(...entries.map(entry => Math.abs(entry.score)));
  const rows = entries.map(entry => {
    const row = old.get(entry.member)?.row ?? $('row').content.firstElementChild.cloneNode(true);
    const rank = row.querySelector('.rank span');
    const score = row.querySelector('.score');
    if (row.isConnected && score.textContent !== grouped(entry.score) && !calm.matches) {
      score.animate({color: 'var(--live)', offset: 0}, 900);
    }
    row.dataset.member = row.querySelector('button').title = entry.member;
    row.setAttribute('aria-current', entry.member === view.member);
    if (!row.isConnected) row.querySelector('bdi').textContent = entry.member;
    row.querySelector('.bar').style.width = `${largest ? 100 * Math.abs(entry.score) / largest : 0}%`;
    rank.dataset.rank = entry.rank;
    rank.textContent = grouped(entry.rank);
    score.textContent = grouped(entry.score);
    score.classList.toggle('long', entry.score.length > 12);
    return row;
  });
  for (const {row} of old.values()) if (!rows.includes(row)) row.remove();
  rows.forEach((row, i) => body.rows[i] === row || body.insertBefore(row, body.rows[i] ?? null));
  for (const {row, top} of old.values()) {
    if (row.isConnected && top !== row.offsetTop && !calm.matches) {
      row.animate({transform: `translateY(${top - row.offsetTop}px)`, offset: 0}, {duration: 400, easing: 'ease-out'});
    }
  }
}

function showState(state) {
  $('state').textContent = $('state').dataset.state = state;
}

function showPeriod(page) {
  period = page?.period;
  $('period').hidden = !period;
  $('earlier').disabled = !period?.previous;
  $('later').disabled = !period?.next;
  if (!period) return;
  const [start, end, now] = [period.start, period.end, page.as_of].map(Date.parse);
  const open = currentBoard().window === 'all' && !currentBoard().until;
  $('period').hidden = open && !currentBoard().from;
  showState(now >= end ? 'Ended' : now < start ? 'Upcoming' : 'Live');
  $('period-start').textContent = wallTime(start);
  $('period-end').textContent = open ? 'No end' : wallTime(end);
  $('period-zone').textContent = currentBoard().timezone;
  $('period-left').textContent = open ? '–' : now < end ? duration(end - now) : 'None';
  if (document.activeElement !== $('date')) {
    const last = wallTime(view.at ? end - 1000 : now);
    $('date').value = $('date').type === 'date' ? last.slice(0, 10) : last.replace(' ', 'T');
  }
}

// showPage clears the board when it is given none.
function showPage(page, whyEmpty = '') {
  const entries = page?.entries ?? [];
  const offset = Number(view.offset ?? 0);
  showRows($('rows'), entries);
  showPeriod(page);
  say('empty', entries.length ? '' : whyEmpty);
  say('incomplete', page?.complete_from && Date.parse(page.complete_from) > Date.parse(period.start)
    ? `Events before ${wallTime(page.complete_from)} may be missing from this board.` : '');
  $('showing').textContent = entries.length
    ? `${grouped(offset + 1)}–${grouped(offset + entries.length)} of ${grouped(page.total)}` : '';
  $('previous-page').disabled = !offset;
  $('next-page').disabled = !page || offset + PAGE_SIZE >= page.total;
}

function showStanding(standing) {
  const found = standing && !(standing instanceof Error);
  $('standing').hidden = !found;
  say('member-problem', standing?.message ?? '');
  if (!found) return;
  $('member-rank').textContent = `#${grouped(standing.rank)}`;
  $('member-percentile').textContent = standing.percentile;
  $('member-gap').textContent = standing.gap === null ? '–' : grouped(standing.gap);
  showRows($('neighbours'), [...standing.above, standing, ...standing.below]);
}

function showControls() {
  const board = currentBoard();
  document.title = `${board.name} · rollrank`;
  for (const tab of $('boards').children) tab.setAttribute('aria-current', tab.textContent === board.name);
  $('title').textContent = board.name;
  $('about').textContent = describe(board);
  $('period-controls').hidden = board.window === 'all';
  const dateType = /^hour$|^\d+h$/.test(board.window) ? 'datetime-local' : 'date';
  if ($('date').type !== dateType) $('date').type = dateType;
  $('now').disabled = !view.at;
  $('scope-control').hidden = !board.scoped;
  $('scope').value = view.scope ?? '';
  $('member').value = view.member ?? '';
  $('competition').checked = view.ranking === 'competition';
}

const boardPath = () => `boards/${encodeURIComponent(view.board)}`;
const findScopes = async prefix => (await get(`${boardPath()}/scopes`, {at: view.at, prefix})).scopes;

async function suggestScopes(prefix) {
  const scopes = await findScopes(prefix).catch(() => []);
  $('scopes').replaceChildren(...scopes.map(scope => new Option(scope)));
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  try {
    if (currentBoard().scoped && !view.scope) {
      const [scope] = await findScopes('');
      if (mine !== round) return;
      if (scope) return look({scope});
      showPage(null, 'No scope has anyone on it in this period.');
      showStanding(null);
      showState('Empty');
    } else {
      const params = {scope: view.scope, at: view.at, ranking: view.ranking};
      const [page, standing] = await Promise.all([
        get(`${boardPath()}/top`, {...params, offset: view.offset, limit: PAGE_SIZE}),
        view.member && get(`${boardPath()}/members/${encodeURIComponent(view.member)}`, {...params, around: 2}).catch(error => error),
      ]);
      if (mine !== round) return;
      showPage(page, page.total ? 'The board ends before this page.' : 'Nobody is on this board in this period.');
      showStanding(standing);
    }
    say('problem', '');
    $('rows').dataset.view = location.hash;
  } catch (error) {
    if (mine !== round) return;
    if (error.status === 401) return askForToken();
    const outage = !(error.status < 500);
    // The last rows outlast an outage, but never stand in for another view.
    if (!outage || $('rows').dataset.view !== location.hash) {
      showPage(null);
      showStanding(null);
    }
    showState(outage ? 'Offline' : 'Unavailable');
    say('problem', error instanceof Refusal ? error.message : 'The service does not answer. Trying again…');
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function look(change) {
  view = Object.fromEntries(withoutBlanks({...view, ...change}));
  history.replaceState(null, '', `#${withoutBlanks(view)}`);
  showControls();
  refresh();
}

function askForToken() {
  boards = [];
  $('sign-in-problem').hidden = !sessionStorage.getItem(TOKEN_KEY);
  sessionStorage.removeItem(TOKEN_KEY);
  $('boards').replaceChildren();
  document.querySelector('main').hidden = true;
  $('sign-in').hidden = false;
  $('token').focus();
}

async function start() {
  clearTimeout(timer);
  round++;
  const {token, ...wanted} = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    history.replaceState(null, '', `#${withoutBlanks(wanted)}`);
  }
  say('start-problem', '');
  try {
    ({boards} = await get('boards'));
  } catch (error) {
    if (error.status === 401) return askForToken();
    say('start-problem', 'The service does not answer. Trying again…');
    timer = setTimeout(start, REFRESH_MS);
    return;
  }
  $('boards').replaceChildren(...boards.map(({name}) => Object.assign(document.createElement('button'), {
    textContent: name,
    onclick: () => look({board: name, scope: '', at: '', offset: ''}),
  })));
  $('sign-in').hidden = true;
  document.querySelector('main').hidden = false;
  view = wanted;
  if (!currentBoard()) view = {board: boards[0].name};
  look({});
}

$('sign-in').onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, $('token').value.trim());
  $('token').value = '';
  start();
};
$('lookup').onsubmit = event => {
  event.preventDefault();
  look({member: $('member').value});
};
$('rows').onclick = $('neighbours').onclick = ({target}) => {
  if (target.closest('button')) look({member: target.closest('tr').dataset.member});
};
$('earlier').onclick = () => look({at: period.previous, offset: ''});
$('later').onclick = () => look({at: period.next, offset: ''});
$('now').onclick = () => look({at: '', offset: ''});
$('date').onchange = () => look({at: $('date').value, offset: ''});
$('scope').onchange = () => $('scope').value && look({scope: $('scope').value, offset: ''});
$('scope').oninput = () => suggestScopes($('scope').value);
// A browser suggests only what matches the field, so it is emptied while it has the focus.
$('scope').onfocus = () => {
  Object.assign($('scope'), {placeholder: view.scope ?? '', value: ''});
  suggestScopes('');
};
$('scope').onblur = () => Object.assign($('scope'), {placeholder: '', value: view.scope ?? ''});
$('competition').onchange = () => look({ranking: $('competition').checked ? 'competition' : ''});
$('previous-page').onclick = () => look({offset: Math.max(0, view.offset - PAGE_SIZE)});
$('next-page').onclick = () => look({offset: Number(view.offset ?? 0) + PAGE_SIZE});
document.onvisibilitychange = () => !document.hidden && boards.length && refresh();
window.onhashchange = start;
start();
