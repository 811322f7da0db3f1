-- Names are bytea, which takes any bytes and sorts as Go does. A bigint time is in Unix nanoseconds.

-- The bucket holds the same ID, so that neither is used with another's partner.
create table store (
    id     text not null,
    -- The address of the one bucket that may be given the ID.
    bucket text
);
insert into store values (gen_random_uuid());

-- An object's row is written before the object, and deleted before it.
create table objects (
    key     text primary key,
    bytes   bigint not null,
    -- When it was begun, or last lost a segment.
    touched timestamptz not null default now()
);

create table senders (
    name        bytea primary key,
    -- The bits of an unsigned number.
    sequence    bigint not null default 0,
    -- Retention counts from here.
    kept        bigint not null default 0,
    -- The span of the records that an import gave a time.
    timed_start bigint not null default 9223372036854775807,
    timed_end   bigint not null default -9223372036854775808
);

-- The partitions of bbolt databases that have been copied here.
create table copies (
    name  text primary key,
    kept  bigint not null,
    bytes bigint not null
);

create sequence positions;

create table segments (
    id         bigint generated always as identity primary key,
    -- Segments that agree in these four columns make a series.
    cluster    bytea not null,
    hour       bigint not null,
    import     bytea not null,
    timeless   boolean not null,
    -- The place of its first records in the order of arrival.
    position   bigint not null,
    level      smallint not null,
    object     text not null references objects,
    first_byte bigint not null,
    bytes      bigint not null,
    span_start bigint not null,
    span_end   bigint not null,
    signals    bigint[] not null,
    kept       bigint not null,
    copy       text references copies on delete cascade,
    written    timestamptz not null default now(),
    -- A replica is compacting it until then, unless it has died.
    claimed    timestamptz not null default '-infinity'
);
create index on segments (cluster, hour, position);
create index on segments (level, id) where level < 3;
create index on segments (object);
create index on segments (kept);
create index on segments (copy) where copy is not null;

create table blobs (
    collection bytea not null,
    key        bytea not null,
    value      bytea not null,
    primary key (collection, key)
);
alter table blobs alter value set storage external;

create sequence tokens;

create table leases (
    name   bytea primary key,
    holder bytea not null,
    token  bigint not null,
    until  timestamptz not null
);
