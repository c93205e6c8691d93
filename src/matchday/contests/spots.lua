-- The spot counters of one match, in the hash KEYS[1]: its epoch, the history that it was
-- built in, and a book per template.
--
-- A book is {spots taken, contests opened, {{contest, free spots}, ...}}, with only the contests
-- that have room, lowest first. KEYS[2] is the batch's token. It remembers what the batch took,
-- so that claiming and releasing can each be repeated.
--
-- ARGV is the action, the epoch that the caller read behind the barrier, and the action's input.

local TAKEN, OPENED, ROOM = 1, 2, 3
local FULL, AT_CAP, SAME_TEAM = -1, -2, -3
local TOKEN_SECONDS = 60

local books = {}

local function book_of(template)
    if not books[template] then
        local stored = redis.call('HGET', KEYS[1], string.format('%d', template))
        books[template] = stored and cmsgpack.unpack(stored) or {0, 0, {}}
    end
    return books[template]
end

local function save_books()
    for template, book in pairs(books) do
        redis.call('HSET', KEYS[1], string.format('%d', template), cmsgpack.pack(book))
    end
end

-- `held` lists the user's entries, flat: template, contest, team, template, ...
local function obstacle(held, template, contest, team, cap)
    local count = 0
    for i = 1, #held, 3 do
        if held[i + 1] == contest and held[i] == template then
            if held[i + 2] == team then return SAME_TEAM end
            count = count + 1
        end
    end
    if count >= cap then return AT_CAP end
end

-- Returns the contest, or why there is none.
local function take(held, template, team, limits)
    local spots, cap, max_contests = limits[1], limits[2], limits[3]
    local book = book_of(template)
    local room, why = book[ROOM], FULL
    for i = 1, #room + 1 do
        if not room[i] then
            if book[OPENED] >= max_contests then return why end
            book[OPENED] = book[OPENED] + 1
            room[i] = {book[OPENED], spots}
        end
        local contest = room[i][1]
        why = obstacle(held, template, contest, team, cap)
        if not why then
            room[i][2] = room[i][2] - 1
            if room[i][2] == 0 then table.remove(room, i) end
            book[TAKEN] = book[TAKEN] + 1
            return contest
        end
    end
end

local function give_back(template, contest)
    local book = book_of(template)
    local room, i = book[ROOM], 1
    while room[i] and room[i][1] < contest do i = i + 1 end
    if room[i] and room[i][1] == contest then
        room[i][2] = room[i][2] + 1
    else
        table.insert(room, i, {contest, 1})
    end
    book[TAKEN] = book[TAKEN] - 1
end

-- A request gets all its spots or none. Its answer is a contest per wish, or {why, which wish}.
local function claim(limits, requests)
    local answers, taken = {}, {}
    for r, request in ipairs(requests) do
        local wishes, held, contests = request[1], request[2], {}
        answers[r] = contests
        for w, wish in ipairs(wishes) do
            local template, team = wish[1], wish[2]
            local contest = take(held, template, team, limits[template])
            if contest < 0 then
                for _ = 2, w do
                    local contest_taken = table.remove(taken)
                    give_back(table.remove(taken), contest_taken)
                end
                answers[r] = {contest, w - 1}
                break
            end
            contests[w] = contest
            taken[#taken + 1] = template
            taken[#taken + 1] = contest
            if w < #wishes then
                held[#held + 1] = template
                held[#held + 1] = contest
                held[#held + 1] = team
            end
        end
    end
    return cmsgpack.pack(answers), taken
end

-- A missing hash has no epoch, so it is never mistaken for a match with every spot free.
local built = redis.call('HMGET', KEYS[1], 'epoch', 'history')
if built[1] ~= ARGV[2] then return false end
-- A promoted replica may have missed claims. It has a new replication id, so it sells nothing.
if built[2] ~= string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)') then
    return false
end

local remembered = redis.call('HMGET', KEYS[2], 'answers', 'taken')
local answers, taken = remembered[1], {}
if ARGV[1] == 'claim' then
    if answers then return answers end
    if remembered[2] then return false end  -- Its release has overtaken it.
    answers, taken = claim(unpack(cmsgpack.unpack(ARGV[3])))
    redis.call('HSET', KEYS[2], 'answers', answers)
else
    local spots = cmsgpack.unpack(remembered[2] or ARGV[3])
    for i = 1, #spots, 2 do give_back(spots[i], spots[i + 1]) end
end
save_books()
redis.call('HSET', KEYS[2], 'taken', cmsgpack.pack(taken))
redis.call('EXPIRE', KEYS[2], TOKEN_SECONDS)
return answers
