<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

enum Currency: string
{
    case Euro = 'EUR';
}
