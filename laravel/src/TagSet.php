<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Illuminate\Cache\TagSet as BaseTagSet;

/**
 * Larder keeps the tags' versions, so the names alone make the namespace, and a flush leaves no key behind.
 *
 * @property Store $store
 */
final class TagSet extends BaseTagSet
{
    public function resetTag(mixed $name): string
    {
        $this->store->invalidate($name);

        return $this->tagId($name);
    }

    public function flushTag(mixed $name): void
    {
        $this->store->invalidate($name);
    }

    /** The length keeps the tags ['a|b'] apart from ['a', 'b'] when the ids are joined. */
    public function tagId(mixed $name): string
    {
        return \strlen($name) . ':' . $name;
    }
}
