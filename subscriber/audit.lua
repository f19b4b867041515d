-- Trims the stream, and finds out whether anything but a bridge has taken entries from it.
-- KEYS: the stream, and a hash of how many of its entries are accounted for.
-- ARGV: the id of the first entry to keep.
-- Returns {entries that others took (-1: the whole stream), the id up to which bridges had
-- trimmed, the first id (empty: none), the last id ever given}.

local trimmed = redis.call('XTRIM', KEYS[1], 'MINID', ARGV[1])
local known = redis.call('HMGET', KEYS[2], 'count', 'id')
local accounted, since = tonumber(known[1]) or 0, known[2] or '0-0'

local info = {['length'] = 0, ['entries-added'] = 0, ['last-generated-id'] = '0-0'}
if redis.call('EXISTS', KEYS[1]) == 1 then
  local fields = redis.call('XINFO', 'STREAM', KEYS[1])
  info = {}
  for i = 1, #fields, 2 do
    info[fields[i]] = fields[i + 1]
  end
end

-- Redis counts the entries added from version 7 on.
local gone = info['entries-added'] and info['entries-added'] - info['length'] or accounted + trimmed
if gone ~= accounted then
  redis.call('HSET', KEYS[2], 'count', string.format('%d', gone), 'id', trimmed > 0 and ARGV[1] or since)
end
local first = info['first-entry'] and info['first-entry'][1] or ''
return {math.max(gone - accounted - trimmed, -1), since, first, info['last-generated-id']}
