-- Trims the stream, and finds out whether anything but a bridge has taken entries from it.
-- KEYS: the stream, and a hash of how many of its entries are accounted for.
-- ARGV: the id of the last entry to remove, and the id after it.
-- Returns, as of before the trimming, {entries that others took (-1: the whole stream), the id up
-- to which bridges had trimmed, the first id (empty: none), the last id ever given, entries ever
-- removed, the length}.

-- Lua's numbers are too short for an id's halves.
local function sortable(id)
  return (id:gsub('%d+', function(digits) return ('0'):rep(20 - #digits) .. digits end))
end

local info = {['length'] = 0, ['entries-added'] = 0, ['last-generated-id'] = '0-0'}
if redis.call('EXISTS', KEYS[1]) == 1 then
  local fields = redis.call('XINFO', 'STREAM', KEYS[1])
  info = {}
  for i = 1, #fields, 2 do
    info[fields[i]] = fields[i + 1]
  end
end

-- Where ids have gone back, the entries are not those that were read. XTRIM is called even then,
-- since only a script that has begun to write may go on when Redis is out of memory.
local went_back = sortable(info['last-generated-id']) < sortable(ARGV[1])
local trimmed = redis.call('XTRIM', KEYS[1], 'MINID', went_back and '0-0' or ARGV[2])
local known = redis.call('HMGET', KEYS[2], 'count', 'id')
local accounted, since = tonumber(known[1]) or 0, known[2] or '0-0'

-- Redis counts the entries added from version 7 on.
local gone = info['entries-added'] and info['entries-added'] - info['length'] or accounted
if gone + trimmed ~= accounted then
  redis.call('HSET', KEYS[2], 'count', string.format('%d', gone + trimmed),
             'id', trimmed > 0 and ARGV[2] or since)
end
local first = info['first-entry'] and info['first-entry'][1] or ''
return {math.max(gone - accounted, -1), since, first, info['last-generated-id'], gone,
        info['length']}
