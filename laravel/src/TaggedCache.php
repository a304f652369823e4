<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Illuminate\Cache\TaggedCache as BaseTaggedCache;

/** What tags() returns. */
final class TaggedCache extends BaseTaggedCache
{
    use RepositoryMethods;
}
